import { render } from "preact";
import { addRoot } from "./root";
import type { PreferenceOptions } from "./state/preferences";
import { createViewer, type Viewer } from "./state/viewer";
import type { Transport } from "./transport";
import { App } from "./ui/App";
import { listenToKeys } from "./ui/keys";

export interface MountOptions extends PreferenceOptions {
  /** The built-in overlay to open with. */
  overlay?: string | null;
  /** The document whose key presses the viewer handles. By default, it handles only those in its own element. */
  keys?: Document;
  /** Aborting this signal removes the viewer from the page. */
  lifetime?: AbortSignal;
}

/** Mounts a viewer in any element that has a height. `start` makes its first request, before anything is drawn. */
export function mount(
  parent: HTMLElement,
  transport: Transport,
  options: MountOptions,
  start: (viewer: Viewer) => unknown,
): Viewer {
  const { lifetime = new AbortController().signal } = options;
  const viewer = createViewer(transport, options, lifetime);
  start(viewer);
  const root = addRoot(parent, viewer.preferences, lifetime);
  listenToKeys(root, options.keys ?? root, () => viewer, lifetime);
  render(<App viewer={viewer} root={root} overlay={options.overlay} />, root);
  return viewer;
}
