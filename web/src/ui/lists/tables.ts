/** The columns of the three tables, and the fields that their filters search. */

import type { Figure, Layers, OperatorCount, Sum, Weight } from "../../protocol";
import { formatBytes, formatCount, formatExact, formatSum } from "../format";
import { rowHaystack, TYPE_FIELDS } from "../search/matches";
import type { Column, TableModel } from "./Table";
import { parametersOf } from "./totals";

const WIDE = "minmax(110px, 2fr)";
const WORDS = "minmax(116px, 1.4fr)";
const FORMULA = "minmax(190px, 2.4fr)";
const FIGURE = "minmax(108px, 1.4fr)";

/** Formulas are sorted, and get their bars, by their values at typical sizes. */
function figureColumn(title: string, figures: (Sum | Figure)[], format: typeof formatCount): Column {
  const hasFormulas = figures.some((figure) => figure[2]);
  return {
    title,
    width: hasFormulas ? FORMULA : FIGURE,
    value: (row) => (figures[row][0] || figures[row][1] ? figures[row][0] : null),
    text: (row) => formatSum(figures[row], (value) => (value ? format(value) : "–")),
    format,
    hasFormulas,
  };
}

export function layerTable(layers: Layers): TableModel {
  const opOf = (node: number) => layers.ops[layers.op[node]];
  const cost = (title: string, key: "macs" | "bytes", format: typeof formatCount): Column => {
    const figures = layers.formulas?.[key];
    if (figures) return figureColumn(title, figures, format);
    return { title, width: FIGURE, value: (node) => layers[key][node], format };
  };
  return {
    label: "Layers",
    count: layers.name.length,
    part: (node) => ({ kind: "node", node }),
    columns: [
      { title: "#", width: `${20 + 8 * String(layers.name.length).length}px`, value: (node) => node },
      { title: "Layer", width: WIDE, isName: true, value: (node) => layers.name[node] },
      { title: "Type", width: WORDS, value: (node) => opOf(node)[0], colour: (node) => opOf(node)[1] },
      { title: "Output", width: WORDS, value: (node) => layers.shapes[layers.shape[node]] },
      {
        title: "Parameters",
        width: FIGURE,
        value: (node) => layers.parameters[node],
        format: formatCount,
        total: parametersOf(layers, [...layers.name.keys()])[0],
      },
      cost(layers.forOneSample ? "MACs per sample" : "MACs", "macs", formatCount),
      cost(layers.forOneSample ? "Output per sample" : "Output size", "bytes", formatBytes),
    ],
  };
}

export function operatorTable(rows: OperatorCount[]): TableModel {
  return {
    label: "Operators",
    count: rows.length,
    columns: [
      { title: "Type", width: WORDS, value: (row) => rows[row].op, colour: (row) => rows[row].colour },
      { title: "Layers", width: FIGURE, value: (row) => rows[row].count, format: formatExact },
      figureColumn(
        "Parameters",
        rows.map((row) => row.parameters),
        formatCount,
      ),
      figureColumn(
        "MACs",
        rows.map((row) => row.macs),
        formatCount,
      ),
    ],
  };
}

export function weightTable(rows: Weight[]): TableModel {
  const layer: Column = { title: "Layer", width: WIDE, isName: true, value: (row) => rows[row].label ?? "" };
  return {
    label: "Weights",
    count: rows.length,
    part: (row) => rows[row].part,
    columns: [
      ...(rows.some(({ label }) => label) ? [layer] : []),
      { title: "Weight", width: WIDE, isName: true, value: (row) => rows[row].name },
      { title: "Shape and type", width: WIDE, value: (row) => rows[row].detail },
      { title: "Elements", width: FIGURE, value: (row) => rows[row].size, format: formatCount },
      { title: "Size", width: FIGURE, value: (row) => rows[row].bytes, format: formatBytes },
    ],
  };
}

export const operatorHaystack = (rows: OperatorCount[]) =>
  rowHaystack(rows, {
    op: ({ op }) => op,
    layers: ({ count }) => count,
    parameters: ({ parameters }) => parameters[0],
    macs: ({ macs }) => (macs[2] ? null : macs[0]),
  });

export const weightHaystack = (rows: Weight[]) =>
  rowHaystack(rows, {
    name: ({ label }) => label,
    weight: ({ name }) => name,
    ...TYPE_FIELDS,
    parameters: ({ size }) => size,
    bytes: ({ bytes }) => bytes,
  });
