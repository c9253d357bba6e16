import type { Row, Verdict } from "../protocol";

/** A pair of items: the left model's, then the right one's. */
export type Both<T> = [T, T];
export type Side = 0 | 1;

export const SIDES: Both<Side> = [0, 1];
export const otherSide = (side: Side) => (1 - side) as Side;

export const isDifference = ({ verdict }: Row) =>
  verdict === "changed" || verdict === "removed" || verdict === "added";

/** A row's verdict, then any others that apply: a changed row may also lose accuracy, or be partly unchecked. */
export function verdictsOf({ verdict, ratios, unchecked }: Row): Verdict[] {
  const verdicts = new Set([verdict]);
  if (ratios?.isSuspect) verdicts.add("suspect");
  if (unchecked) verdicts.add("unchecked");
  return [...verdicts];
}

export const MEASURES = ["alone", "accumulated"] as const;
export type Measure = (typeof MEASURES)[number];

/** A row's signal-to-noise ratio, which may be infinite; null if it was not measured. */
export function ratioOf({ ratios }: Row, measure: Measure): number | null {
  const ratio = ratios?.[measure] ?? null;
  return ratio === null ? null : Number(ratio);
}
