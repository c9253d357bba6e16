/** What the requests of netloupe/viewer/comparison.py answer. */

import type { Change } from "../engine/signs";
import type { Folds } from "../store/types";
import type { Fact } from "../ui/answers";

/** The left model, then the right one. */
export type Both<T> = [T, T];
export type Side = 0 | 1;

export const SIDES: Both<Side> = [0, 1];
export const otherSide = (side: Side) => (1 - side) as Side;

/** "ignored" is a layer without a counterpart that only copies, converts or lays out data. */
export type Verdict = Change | "same" | "ignored";

/** Layers that do the same job, or one that has no counterpart. */
export interface Row {
  verdict: Verdict;
  graphs: Both<number | null>;
  nodes: Both<number[]>;
  names: Both<string>;
  ops: Both<string>;
  /** The names of what has changed. */
  changes: string[];
}

export const isDifference = ({ verdict }: Row) =>
  verdict === "changed" || verdict === "removed" || verdict === "added";

export interface Comparison {
  sides: Both<{ model: string; graph: number; folds: Folds | null }>;
  rows: Row[];
  /** The row at which the two first part. */
  first: number | null;
  summary: Fact[];
}

export interface Match {
  layers: Both<{ name: string; op: string; colour: string; facts: Fact[] }[]>;
  changes: { kind: string; name: string; left: string; right: string; detail: string }[];
  weights: {
    name: string;
    types: Both<string>;
    difference: string;
    tolerance: string;
    snr: string;
    isChanged: boolean;
  }[];
  /** Why the weights' values were not compared. */
  uncompared: string;
}
