import type { Site } from "../../transport";
import { useViewer } from "../chrome";
import { formatBytes } from "../format";
import { Callout } from "../widgets/controls";
import { Icon, Logo } from "../widgets/Icon";

const FORMATS =
  "ONNX, PyTorch, ExecuTorch, Keras, TensorFlow, TFLite, Core ML, OpenVINO, MNN, Paddle, Darknet, Caffe, ncnn, pnnx, DLC, BigDL, Acuity, GGUF, safetensors and NumPy";

export function AddressForm({ onDone }: { onDone?(): void }) {
  const viewer = useViewer();
  return (
    <form
      class="nl-address"
      onSubmit={(event) => {
        event.preventDefault();
        void viewer.files.openAddress(String(new FormData(event.currentTarget).get("address")).trim());
        onDone?.();
      }}
    >
      <input
        class="nl-input"
        name="address"
        required
        aria-label="Address of a model"
        placeholder="https://…/model.onnx"
        spellcheck={false}
        data-focus
      />
      <button type="submit" class="nl-button">
        Open
      </button>
    </form>
  );
}

/** What a visitor of the static site needs to know: where the model stays, and where to read more. */
function SiteNotes({ site }: { site: Site }) {
  const { commands } = useViewer();
  const bytes = site.bytesNotKept.value;
  return (
    <div class="nl-site-notes">
      <p>
        <Icon name="lock" />
        Your model never leaves this browser. Nothing is uploaded.
      </p>
      <nav aria-label="About netloupe">
        <a href="manual/index.html" target="_blank" rel="noopener">
          Manual
        </a>
        <a href="manual/site.html#what-needs-the-installed-netloupe" target="_blank" rel="noopener">
          Install for more
        </a>
        {bytes === 0 && <span>Everything works offline</span>}
        {!!bytes && (
          <button type="button" onClick={() => commands.run("keep-offline")}>
            Keep everything offline ({formatBytes(bytes)})
          </button>
        )}
      </nav>
    </div>
  );
}

/** Covers the canvas while it has no graph: shows a spinner, or the ways to open a model and any error. */
export function Start() {
  const viewer = useViewer();
  const { transport, status } = viewer;
  const { error } = viewer.graph;
  if (status.value === "loading") {
    return (
      <div class="nl-start nl-late" role="status">
        <span class="nl-spinner" />
        <p class="nl-summary">{viewer.files.upload.value ? "Sending the files…" : "Opening…"}</p>
      </div>
    );
  }
  return (
    <div class="nl-start">
      <div class="nl-welcome">
        <Logo />
        <h2>{error.value ? "That model did not open" : "Look inside a neural network"}</h2>
        {error.value ? (
          <Callout severity="error">{error.value}</Callout>
        ) : (
          <p class="nl-summary">{FORMATS}</p>
        )}
        {transport.offers("upload") && (
          <div class="nl-drop-zone">
            <b>Drop a model here</b>
            <small>its folder, or its file together with the weight file</small>
            {transport.site && <small>or two models, to compare them</small>}
            <div>
              <button type="button" class="nl-button nl-primary" onClick={() => viewer.commands.run("open")}>
                Choose files…
              </button>
              <button type="button" class="nl-button" onClick={() => viewer.commands.run("open-folder")}>
                Choose a folder…
              </button>
              {transport.offers("example") && (
                <button type="button" class="nl-button" onClick={() => viewer.files.openExample()}>
                  Try the example
                </button>
              )}
            </div>
          </div>
        )}
        {transport.offers("open") && <AddressForm />}
        {transport.site && <SiteNotes site={transport.site} />}
      </div>
    </div>
  );
}
