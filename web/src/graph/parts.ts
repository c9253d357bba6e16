import type { Part } from "../protocol";

export function isSamePart(first: Part | null, second: Part | null): boolean {
  const fields: Record<string, unknown> = { ...second };
  return first !== null && Object.entries(first).every(([name, value]) => fields[name] === value);
}

/** The layer that a part is, or that its weight belongs to. */
export const nodeOf = (part: Part | null) =>
  part?.kind === "node" || part?.kind === "tensor" ? part.node : null;
