import { untracked } from "@preact/signals";
import { type MountOptions, mount } from "../mount";
import { copyText } from "../state/canvas-commands";
import type { Target } from "../state/view";
import type { Viewer } from "../state/viewer";
import { watch } from "../state/watch";
import type { Transport } from "../transport";
import { addHistoryEntry, setFragment } from "./document";

const LINK_DELAY_MS = 250;

/** Keeps the URL a link to the current view, and follows the URL when the user goes back or edits it. */
function followAddress({ tabs, stage, busy, status, subject }: Viewer, lifetime: AbortSignal): () => void {
  const write = () => {
    const link = untracked(() => tabs.link());
    // A link that did not open stays, so that a reload can try it again.
    if (link !== null || status.peek() === "empty") setFragment(link ?? "");
  };
  // The browser treats a URL change as a navigation, so it is put off until the first picture is drawn.
  watch(lifetime, () => void (subject.value && stage.scene.value && write()));
  watch(lifetime, () => {
    void [stage.viewport.camera, stage.selection, stage.trace, stage.scene, stage.structure].map(
      ({ value }) => value,
    );
    const timer = busy.value ? undefined : setTimeout(write, LINK_DELAY_MS);
    return () => clearTimeout(timer);
  });
  tabs.onLeave = () => {
    write();
    addHistoryEntry();
  };
  addEventListener("popstate", () => tabs.openLink(location.hash), { signal: lifetime });
  return write;
}

interface WindowOptions extends MountOptions {
  /** What to show if the URL has no fragment. */
  start?: Target;
  /** Opens the first model. By default, the viewer shows the models that are already open. */
  begin?(viewer: Viewer): unknown;
  /** Whether the page's address would lead someone else to the current model. */
  canLink?(viewer: Viewer): boolean;
}

/** Mounts a viewer that fills the window and owns its keyboard, title and URL. */
export function fillWindow(transport: Transport, options: WindowOptions = {}): Viewer {
  const {
    lifetime = new AbortController().signal,
    begin = ({ tabs }) => (location.hash ? tabs.openLink(location.hash) : tabs.start(options.start)),
    canLink = () => true,
  } = options;
  const viewer = mount(document.body, transport, { keys: document, ...options }, begin);
  const { tabs, models, status } = viewer;
  Object.assign(window, { netloupe: viewer });
  watch(lifetime, () => {
    const model = tabs.current.value;
    const alarm = model?.error || models.connectionError.value ? "⚠ " : "";
    document.body.dataset.state = status.value;
    document.title = `${alarm}${model ? `${model.name} · ` : ""}netloupe`;
  });
  // A browser slows the timers of a hidden tab to once a minute, so update as soon as the tab is visible.
  document.addEventListener("visibilitychange", () => document.hidden || models.update(), {
    signal: lifetime,
  });

  const writeLink = followAddress(viewer, lifetime);
  viewer.commands.add([
    {
      id: "copy-link",
      title: "Copy a link to this view",
      section: "File",
      keys: [],
      enabled: () => status.value === "ready" && canLink(viewer),
      async run() {
        await viewer.graph.loadStructure();
        writeLink();
        await copyText(viewer.notices, location.href, "Copied the link");
      },
    },
  ]);
  return viewer;
}
