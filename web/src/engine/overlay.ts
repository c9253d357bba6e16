/** Numbers or marks by node: cost, findings, a diff and the user's own data are all painted this way. */

/** In rising order of weight: a folded group shows the weightiest mark inside it. */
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
  /** Indexed by node; null where a node has no number. Cards are shaded by it and carry it as a tag. */
  numbers?: ArrayLike<number | null>;
  /** How the numbers of a stacked card or a folded group combine. The default is "sum". */
  combine?: "sum" | "max" | "min";
  /** Paints the low numbers hottest, as for a signal-to-noise ratio. */
  lowIsHot?: boolean;
  /** The numbers that get the coldest colour and the hottest. With it, numbers may lie beyond, and be infinite. */
  scale?: { cold: number; hot: number };
  /** Also paints the numbers of layers without a card, such as quantisers, on the card that stands for them. */
  includesHidden?: boolean;
  format?: (value: number) => string;
  marks?: ReadonlyMap<number, Mark>;
  /** A diff's marks. A card counts each change once, however many of its nodes it holds. */
  changes?: readonly { change: Change; nodes: readonly number[] }[];
}
