import type { Part } from "../protocol";

export function isSamePart(first: Part | null, second: Part | null): boolean {
  const fields: Record<string, unknown> = { ...second };
  return first !== null && Object.entries(first).every(([name, value]) => fields[name] === value);
}

/** The node id of a layer, or of the layer that owns a weight; null for other parts. */
export const nodeOf = (part: Part | null) =>
  part?.kind === "node" || part?.kind === "tensor" ? part.node : null;
