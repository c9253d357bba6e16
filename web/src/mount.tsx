import { render } from "preact";
import regular from "../../src/netloupe/render/fonts/NetloupeSans-Regular.ttf";
import bold from "../../src/netloupe/render/fonts/NetloupeSans-SemiBold.ttf";
import type { Viewer } from "./store/types";
import { createViewer, type ViewerOptions } from "./store/viewer";
import type { Transport } from "./transport";
import { App } from "./ui/App";

const FAMILY = "Netloupe Sans";

/** A font made from bytes is ready at once, so the first picture never waits for it. */
function addFonts({ fonts }: Document): void {
  if ([...fonts].some((font) => font.family.includes(FAMILY))) return;
  fonts.add(new FontFace(FAMILY, regular, { weight: "100 500" }));
  fonts.add(new FontFace(FAMILY, bold, { weight: "600 900" }));
}

/** Puts a viewer into any element that has a height. The carrier brings the bundle's style sheet. */
export function mount(parent: HTMLElement, transport: Transport, options: ViewerOptions = {}): Viewer {
  const root = parent.appendChild(parent.ownerDocument.createElement("div"));
  root.className = "netloupe";
  root.tabIndex = -1;
  const viewer = createViewer(root, transport, options, () => {
    render(null, root);
    root.remove();
  });
  addFonts(parent.ownerDocument);
  render(<App viewer={viewer} />, root);
  return viewer;
}
