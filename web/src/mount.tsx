import { render } from "preact";
import { addRoot } from "./root";
import type { Viewer } from "./store/types";
import { createViewer, type ViewerOptions } from "./store/viewer";
import type { Transport } from "./transport";
import { App } from "./ui/App";

/** Puts a viewer into any element that has a height. The carrier brings the bundle's style sheet. */
export function mount(parent: HTMLElement, transport: Transport, options: ViewerOptions = {}): Viewer {
  const root = addRoot(parent);
  const viewer = createViewer(root, transport, options, () => {
    render(null, root);
    root.remove();
  });
  render(<App viewer={viewer} overlay={options.overlay} />, root);
  return viewer;
}
