/** Converts folds to and from explicit choices, which keep their meaning if an edit changes the default folding. */

import type { Folds } from "../protocol";
import type { Structure } from "./structure";

export const FOLD_BASES = ["auto", "all", "open", "none"] as const;

export interface FoldChoice {
  group: number;
  isFolded: boolean;
}

const isFoldedIn = (base: Folds["base"], { groups }: Structure, group: number) =>
  base === "all" || (base === "auto" && groups[group].startsFolded);

export function choicesOf({ base, flipped }: Folds, structure: Structure): FoldChoice[] {
  return flipped.map((group) => ({ group, isFolded: !isFoldedIn(base, structure, group) }));
}

export function foldsOf(base: Folds["base"], choices: FoldChoice[], structure: Structure): Folds {
  const differing = choices.filter(({ group, isFolded }) => isFolded !== isFoldedIn(base, structure, group));
  return { base, flipped: [...new Set(differing.map(({ group }) => group))] };
}
