/** Totals of the rows that pass a table's filter. */

import type { Layers, Sum } from "../../protocol";

export function totalOf(column: (number | null)[], rows: number[]): Sum {
  const figures = rows.map((row) => column[row]);
  return [figures.reduce<number>((sum, figure) => sum + (figure ?? 0), 0), !figures.includes(null)];
}

/** The parameter count of some layers. A weight that several of them share counts once. */
export function parametersOf({ parameters, sharedWeights }: Layers, nodes: number[]): Sum {
  const chosen = new Set(nodes);
  let [sum, isComplete] = totalOf(parameters, nodes);
  for (const [size, holders] of sharedWeights)
    sum -= size * Math.max(0, holders.filter((node) => chosen.has(node)).length - 1);
  return [sum, isComplete];
}
