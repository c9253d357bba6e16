import { useSignal, useSignalEffect } from "@preact/signals";
import type { Viewer } from "../../state/viewer";
import { useViewer } from "../chrome";
import { formatBytes } from "../format";
import { IconButton, Name } from "../widgets/controls";
import { Icon } from "../widgets/Icon";

const INFO_MS = 3000;

function Card({
  text,
  severity,
  onDismiss,
}: {
  text: string;
  severity: "info" | "error";
  onDismiss(): void;
}) {
  return (
    <div class={`nl-card nl-notice nl-${severity}`} role={severity === "error" ? "alert" : undefined}>
      <Icon name={severity === "error" ? "error" : "check"} />
      <p>{text}</p>
      {severity === "error" && <IconButton icon="close" label="Dismiss" onClick={onDismiss} />}
    </div>
  );
}

/** The ongoing problems that make the picture stale or incomplete. Each occurrence has its own key. */
function troublesOf({ models, tabs, stage, graph }: Viewer): { key: string; text: string }[] {
  const [offline, model, scene] = [models.connectionError.value, tabs.current.value, stage.scene.value];
  const troubles = [];
  if (offline && offline !== graph.error.value) troubles.push({ key: offline, text: offline });
  if (scene && model?.error && model.failedAt) {
    const time = new Date(1000 * model.failedAt).toLocaleTimeString();
    const text = `${model.error}\nThe change at ${time} can't be read, so this is the last good version.`;
    troubles.push({ key: `${model.id} ${model.failedAt}`, text });
  }
  if (scene?.warning) troubles.push({ key: `${scene.subject} ${scene.warning}`, text: scene.warning });
  return troubles;
}

/** The notice of an ongoing problem. It stays until the problem ends or the user closes it. */
function Trouble({ text }: { text: string }) {
  const isClosed = useSignal(false);
  return isClosed.value ? null : (
    <Card text={text} severity="error" onDismiss={() => (isClosed.value = true)} />
  );
}

/** What the site's worker is loading or working on. */
function Activity() {
  const activity = useViewer().transport.site?.activity.value;
  if (!activity) return null;
  const { text, share } = activity;
  return (
    <div class="nl-card nl-upload nl-activity">
      <span>{text}…</span>
      <small aria-hidden="true">{share !== undefined && `${Math.floor(100 * share)}%`}</small>
      <progress key={String(share === undefined)} aria-label={text} value={share} />
    </div>
  );
}

/** The progress of an upload or a conversion, ongoing problems, and the outcome of the last action. */
export function Notices() {
  const viewer = useViewer();
  const { notices } = viewer;
  const [notice, upload] = [notices.current.value, viewer.files.upload.value];
  useSignalEffect(() => {
    if (notices.current.value?.severity !== "info") return;
    const timer = setTimeout(() => notices.dismiss(), INFO_MS);
    return () => clearTimeout(timer);
  });
  return (
    <div class="nl-notices" aria-live="polite">
      {troublesOf(viewer).map(({ key, text }) => (
        <Trouble key={key} text={text} />
      ))}
      {upload && (
        <div class="nl-card nl-upload">
          <Name>{upload.name}</Name>
          <small aria-hidden="true">
            {formatBytes(upload.sent)} of {formatBytes(upload.total)}
          </small>
          <progress aria-label="Upload" value={upload.sent} max={upload.total || 1} />
        </div>
      )}
      <Activity />
      {viewer.files.isConverting.value && (
        <div class="nl-card nl-notice" role="status">
          <span class="nl-spinner" />
          <p>Converting to ONNX…</p>
        </div>
      )}
      {notice && <Card {...notice} onDismiss={() => notices.dismiss()} />}
    </div>
  );
}
