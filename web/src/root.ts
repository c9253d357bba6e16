import { render } from "preact";
import regular from "../../src/netloupe/render/fonts/NetloupeSans-Regular.ttf";
import bold from "../../src/netloupe/render/fonts/NetloupeSans-SemiBold.ttf";
import { bytesOf } from "./graph/columns";
import type { Preferences } from "./state/preferences";
import { watch } from "./state/watch";
import { applyPalette } from "./theme";

const FAMILY = "Netloupe Sans";

/** Registers the bundled fonts. A font made from bytes is ready at once, so the first picture never waits. */
function addFonts({ fonts }: Document): void {
  if ([...fonts].some((font) => font.family.includes(FAMILY))) return;
  fonts.add(new FontFace(FAMILY, bytesOf(regular), { weight: "100 500" }));
  fonts.add(new FontFace(FAMILY, bytesOf(bold), { weight: "600 900" }));
}

/** Adds the root element of a viewer, or of the two viewers of a diff. */
export function addRoot(parent: HTMLElement, { palette }: Preferences, lifetime: AbortSignal): HTMLElement {
  const root = parent.appendChild(parent.ownerDocument.createElement("div"));
  root.className = "netloupe";
  root.tabIndex = -1;
  addFonts(parent.ownerDocument);
  watch(lifetime, () => applyPalette(root, palette.value));
  lifetime.addEventListener("abort", () => {
    render(null, root);
    root.remove();
  });
  return root;
}
