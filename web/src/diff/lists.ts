/** The lists of a diff's rows. */

import type { ComparisonOverview } from "../protocol";
import { isDifference } from "./sides";

export const LISTS = {
  Differences: { title: "Differences", noun: "difference", key: "1" },
  Unchecked: { title: "Unchecked layers", noun: "unchecked layer", key: "2" },
  Losses: { title: "Losses of accuracy, worst first", noun: "loss", key: "3" },
  All: { title: "All layers", noun: "layer", key: "4" },
  Moved: { title: "Weights, by how far they moved", noun: "moved layer", key: "5" },
};

export type ListName = keyof typeof LISTS;

/** The non-empty lists, and "All". The first difference between the models comes first in its list. */
export function listsOf({ rows, first, moved, run }: ComparisonOverview): Map<ListName, number[]> {
  const all = [...rows.keys()];
  const differences = all.filter((row) => row !== first && isDifference(rows[row]));
  const lists: [ListName, number[]][] = [
    ["Moved", moved],
    ["Differences", first === null ? differences : [first, ...differences]],
    ["Unchecked", all.filter((row) => rows[row].unchecked)],
    ["Losses", run?.ranking ?? []],
  ];
  return new Map(lists.filter(([, listed]) => listed.length)).set("All", all);
}
