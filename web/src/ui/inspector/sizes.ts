/** Parses and suggests input sizes. */

import type { FreeSize, Input, Shape } from "../../protocol";

const USUAL_SIDES = [224, 320, 640];

export const sizeText = (shape: Shape | null) => shape?.map((dim) => dim ?? "?").join("×") ?? "";

/** Suggested shapes for an input: what the file and its first weights imply, with common image sizes for open sides. */
export function suggestionsFor(input: Input): string[] {
  const known = input.suggested ?? input.shape;
  if (!known || (input.shape && !input.shape.includes(null))) return [];
  const open = known.flatMap((dim, axis) => (dim === null ? axis : []));
  const hasOpenBatch = open[0] === 0 && (input.axes[0] === "n" || known.length === 4 || known.length === 2);
  const sides = open.slice(hasOpenBatch ? 1 : 0);
  if (sides.length && (sides.length !== 2 || known.length < 3)) return [];
  const filled = (side: number) =>
    sizeText(known.map((dim, axis) => dim ?? (sides.includes(axis) ? side : 1)));
  return sides.length ? USUAL_SIDES.map(filled) : [filled(1)];
}

/** Reads "1x3x224x224". "?" stays open, and a name that the input has stays a free size. */
export function parseSize(text: string, input: Input): Shape {
  const parts = text
    .replace(/^[\s[(]+|[\s\])]+$/g, "")
    .split(/\s*[×,*]\s*|\s+|(?<=[\d?])x|x(?=[\d?])/i)
    .filter((part) => !/^x?$/i.test(part));
  return parts.map((part) => {
    if (isWhole(part)) return Number(part);
    if (part === "?") return null;
    if (input.shape?.includes(part)) return part;
    throw new Error(`${input.name}: "${part}" is not a size. Write whole numbers, like 1×3×224×224.`, {
      cause: input,
    });
  });
}

export function parseFreeSize(text: string, size: FreeSize): number {
  if (isWhole(text.trim())) return Number(text);
  throw new Error(`${size.name}: "${text}" is not a whole number.`, { cause: size });
}

const isWhole = (text: string) => /^\d{1,15}$/.test(text);
