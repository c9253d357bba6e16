import type { Figure, Sum, Summary } from "../../protocol";
import { formatBytes, formatCount, formatExact, formatShare, formatSum } from "../format";
import type { Tile } from "./blocks";

export const sumOf = (figure: number | null): Sum => [figure ?? 0, figure !== null];

/** The suffix for the labels of MACs and activation bytes, if they are counted for one sample. */
export const sampleWords = (summary?: Summary) => (summary?.forOneSample ? " for one sample" : "");

export function figureTile(label: string, figure: Sum | Figure, format: typeof formatCount): Tile {
  const isFormula = Boolean(figure[2]);
  return { label, text: formatSum(figure, format), exact: formatSum(figure, formatExact), isFormula };
}

/** The tile for a figure of a layer or group, with its share of the graph's total if known. A zero gets no tile. */
function tile(
  label: string,
  figure: Sum | Figure,
  format: typeof formatCount,
  whole?: Sum | Figure | null,
): Tile[] {
  const [value, isComplete] = figure;
  if (!value && isComplete && !figure[2]) return [];
  // The share of a formula changes with the sizes.
  const note = isComplete && whole?.[1] && !whole[2] ? formatShare(value, whole[0]) : undefined;
  return [{ ...figureTile(label, figure, format), note }];
}

export function costTiles(
  costs: { macs: Figure; parameters: Sum; weightBytes: Sum },
  outputBytes: Sum | Figure,
  summary?: Summary,
): Tile[] {
  return [
    ...tile(`MACs${sampleWords(summary)}`, costs.macs, formatCount, summary?.macs),
    ...tile("Parameters", costs.parameters, formatCount, summary?.parameters),
    ...tile("Weights", costs.weightBytes, formatBytes),
    ...tile(`Output${sampleWords(summary)}`, outputBytes, formatBytes),
  ];
}
