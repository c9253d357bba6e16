import type { Row } from "../protocol";

/** The left model's, then the right one's. */
export type Both<T> = [T, T];
export type Side = 0 | 1;

export const SIDES: Both<Side> = [0, 1];
export const otherSide = (side: Side) => (1 - side) as Side;

export const isDifference = ({ verdict }: Row) =>
  verdict === "changed" || verdict === "removed" || verdict === "added";
