/** An overlay gives nodes numbers or marks. Costs, findings, diffs and the user's own data all use one. */

/** The marks, in rising order of severity. A folded group shows the most severe mark inside it. */
export const MARKS = [
  "info",
  "fused",
  "unchecked",
  "added",
  "removed",
  "changed",
  "suspect",
  "warning",
  "error",
] as const;
export type Mark = (typeof MARKS)[number];
export type Change = Exclude<Mark, "info" | "warning" | "error">;

export interface Overlay {
  name: string;
  /** Each node's number, or null. A card is coloured by its number, and shows it in a tag. */
  numbers?: ArrayLike<number | null>;
  /** How the numbers of a stacked card or a folded group combine. The default is "sum". */
  combine?: "sum" | "max" | "min";
  /** Paints the low numbers hottest, as for a signal-to-noise ratio. */
  lowIsHot?: boolean;
  /** A fixed range for the colours. With it, numbers may lie outside the range, and may be infinite. */
  scale?: { cold: number; hot: number };
  /** Adds the numbers of layers without a card, such as quantisers, to the nearest card. */
  includesHidden?: boolean;
  format?: (value: number) => string;
  marks?: ReadonlyMap<number, Mark>;
  /** A diff's marks. A card counts each change once, however many of its nodes it holds. */
  changes?: readonly { change: Change; nodes: readonly number[] }[];
}
