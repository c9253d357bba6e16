/** Input sizes as people type them. */

import type { Input, Shape } from "../../protocol";

const USUAL_SIDES = [224, 320, 640];

export const sizeText = (shape: Shape | null) => shape?.map((dim) => dim ?? "?").join("×") ?? "";

export const isOpen = ({ shape }: Input) => !shape || shape.includes(null);

export function symbolsOf(inputs: Input[]): string[] {
  return [...new Set(inputs.flatMap(({ shape }) => shape ?? []).filter((dim) => typeof dim === "string"))];
}

/** What the file and the first weights tell, with the usual sides of a picture where only those are left open. */
export function suggestionsFor(input: Input): string[] {
  const known = input.suggested ?? input.shape;
  if (!known || !isOpen(input)) return [];
  const open = known.flatMap((dim, axis) => (dim === null ? axis : []));
  const hasOpenBatch = open[0] === 0 && (input.axes[0] === "n" || known.length === 4 || known.length === 2);
  const sides = open.slice(hasOpenBatch ? 1 : 0);
  if (sides.length && (sides.length !== 2 || known.length < 3)) return [];
  const filled = (side: number) =>
    sizeText(known.map((dim, axis) => dim ?? (sides.includes(axis) ? side : 1)));
  return sides.length ? USUAL_SIDES.map(filled) : [filled(1)];
}

/** Reads "1x3x224x224". A symbol takes its value from `symbols`, and "?" stays open. */
export function parseSize(text: string, input: Input, symbols: Record<string, string>): (number | null)[] {
  const isUntouched = text === sizeText(input.shape);
  const parts = isUntouched
    ? (input.shape ?? [])
    : text
        .replace(/^[\s[(]+|[\s\])]+$/g, "")
        .split(/\s*[×,*]\s*|\s+|(?<=[\d?])x|x(?=[\d?])/i)
        .filter((part) => !/^x?$/i.test(part));
  return parts.map((part) => {
    if (typeof part !== "string") return part;
    const typed = (Object.hasOwn(symbols, part) && symbols[part].trim()) || part;
    if (/^\d{1,15}$/.test(typed)) return Number(typed);
    if (typed === "?") return null;
    if (input.shape?.includes(typed)) throw new Error(`Give ${typed} a number.`);
    throw new Error(`"${typed}" is not a size. Write whole numbers, like 1×3×224×224.`);
  });
}
