import type { Sum, Summary } from "../../protocol";
import { formatBytes, formatCount, formatExact, formatShare, formatSum } from "../format";
import type { Tile } from "./blocks";

export const sumOf = (figure: number | null): Sum => [figure ?? 0, figure !== null];

/** A figure of a layer or a group, with its share of the graph's where that is known. Nothing, if it is zero. */
function tile(label: string, sum: Sum, format: typeof formatCount, whole?: Sum | null): Tile[] {
  const [value, isComplete] = sum;
  if (!value && isComplete) return [];
  const note = isComplete && whole?.[1] ? formatShare(value, whole[0]) : undefined;
  return [{ label, text: formatSum(sum, format), note, exact: formatSum(sum, formatExact) }];
}

export function costTiles(
  costs: Record<"macs" | "parameters" | "weightBytes", Sum>,
  outputBytes: Sum,
  summary?: Summary,
): Tile[] {
  return [
    ...tile("MACs", costs.macs, formatCount, summary?.macs),
    ...tile("Parameters", costs.parameters, formatCount, summary?.parameters),
    ...tile("Weights", costs.weightBytes, formatBytes),
    ...tile("Output", outputBytes, formatBytes),
  ];
}
