import type { Part, Viewer } from "../../store/types";

/** The selected layer, or that of the selected weight; else -1. */
export function selectedNode(viewer: Viewer): number {
  const part = viewer.selection.value;
  return part?.kind === "node" || part?.kind === "tensor" ? (part.node ?? -1) : -1;
}

export function isSelected(viewer: Viewer, part: Part | null): boolean {
  const selected: Record<string, unknown> | null = viewer.selection.value;
  return Boolean(part && selected && Object.entries(part).every(([key, value]) => selected[key] === value));
}

/** Lights a part up on the canvas while the pointer is on an element. */
export function hovering(viewer: Viewer, part: Part | null) {
  return {
    onPointerEnter: () => (viewer.hover.value = part),
    onPointerLeave: () => (viewer.hover.value = null),
  };
}
