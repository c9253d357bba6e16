import { isSamePart, nodeOf } from "../../graph/parts";
import type { Part } from "../../protocol";
import type { Viewer } from "../../state/viewer";

/** The selected layer, or that of the selected weight; else -1. */
export function selectedNode(viewer: Viewer): number {
  return nodeOf(viewer.stage.selection.value) ?? -1;
}

export function isSelected(viewer: Viewer, part: Part | null): boolean {
  return isSamePart(part, viewer.stage.selection.value);
}

/** Event handlers that highlight a part on the canvas while the pointer is on an element. */
export function hovering(viewer: Viewer, part: Part | null) {
  return {
    onPointerEnter: () => (viewer.stage.hover.value = part),
    onPointerLeave: () => (viewer.stage.hover.value = null),
  };
}
