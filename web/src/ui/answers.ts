/** What the requests of netloupe/viewer/details answer. A null figure is unknown. */

import type { Part } from "../store/types";

/** A total of what is known: a lower bound unless it is complete. */
export type Sum = [value: number, isComplete: boolean];
export type Fact = [label: string, text: string];
export type Shape = (number | string | null)[];
export type Severity = "error" | "warning" | "info";

export interface Link {
  part: Part | null;
  name: string;
  detail: string;
  label?: string;
  colour?: string;
}

export interface Input extends Link {
  shape: Shape | null;
  suggested: Shape | null;
  axes: string;
}

export interface OperatorCount {
  op: string;
  colour: string;
  count: number;
  parameters: Sum;
  macs: Sum;
}

export type Costly = Link & { macs: number };

export interface Summary {
  format: string;
  version: string;
  files: string[];
  metadata: Fact[];
  layers: number;
  tensors: number;
  parameters: Sum;
  parameterClasses: [string, number][];
  weightBytes: Sum;
  macs: Sum | null;
  batch: number | null;
  macsPerSample: number | null;
  peak: Sum | null;
  peakAt: Link | null;
  uncounted: number;
  firstUncounted: Link[];
  costliest: Costly[];
  inputs: Input[];
  outputs: Link[];
  operators: OperatorCount[];
  takesSizes: boolean;
  hasFloatWeights: boolean;
}

/** Columns by node. `op` and `shape` index `ops` and `shapes`. */
export interface Layers {
  ops: [op: string, colour: string][];
  shapes: string[];
  name: string[];
  op: number[];
  shape: number[];
  parameters: (number | null)[];
  macs: (number | null)[];
  bytes: (number | null)[];
}

export type Weight = Link & { size: number | null; bytes: number | null };

/** One form of a search field's value, such as an enum's number or its name. */
export type Form = string | number | number[];

export interface SearchIndex {
  own: string[];
  /** Each is the JSON of a `Record<string, Form[]>`. */
  shared: string[];
  /** The place of its other fields in `shared`, then its forms for each of `own`. */
  layers: [number, ...Form[][]][];
  /** The inputs and weights that belong to no layer. */
  others: Link[];
}

export interface Outline {
  /** A group's id is its index. -1 is no group. */
  groups: { title: string; parent: number; layers: number }[];
  nodeGroups: number[];
}

export interface Finding {
  severity: Severity;
  code: string;
  message: string;
  layer: Link | null;
  /** The node to mark: the layer, or the one whose body it is in. */
  node: number | null;
}

export interface Findings {
  /** Of very many, the first and then each layer's worst. */
  findings: Finding[];
  counts: Partial<Record<Severity, number>>;
  /** The size of the weights whose values have not been checked. */
  unreadBytes: number;
}

interface NodeAnswer {
  name: string;
  op: string;
  colour: string;
  /** Null for a type that no catalogue knows. */
  summary: string | null;
  activation: string | null;
  inPlace: boolean;
  parameters: number | null;
  weightBytes: number | null;
  macs: number | null;
  outputBytes: number | null;
  attributes: { name: string; text: string; isStated: boolean; isDefault: boolean }[];
  inputs: Link[];
  weights: Link[];
  outputs: Link[];
  subgraphs: [name: string, graph: number][];
  unknown: string | null;
}

interface ValueAnswer {
  name: string;
  role: string;
  facts: Fact[];
  unknown: string | null;
  quantization: Fact[];
  producer: Link[];
  constant: Link[];
  consumers: Link[];
  consumerCount: number;
}

interface OperatorAnswer {
  summary: string;
  /** Markdown; empty for most formats. */
  manual: string;
  facts: Fact[];
  attributes: {
    name: string;
    id: number | null;
    type: string;
    default: string | null;
    summary: string;
    choices: string[];
  }[];
}

interface GroupAnswer {
  title: string;
  layers: number;
  parameters: Sum;
  weightBytes: Sum;
  macs: Sum;
  parent: Link[];
  twins: Link[];
  inputs: Link[];
  outputs: Link[];
  costliest: Costly[];
  operators: OperatorCount[];
}

interface TensorAnswer {
  name: string;
  shape: number[] | null;
  hasData: boolean;
  isEmpty: boolean;
  isEncoded: boolean;
  facts: Fact[];
  quantization: Fact[];
  layers: Link[];
}

export interface Histogram {
  low: number;
  high: number;
  counts: number[];
}

/** Each bar stands for `step` of the `count` channels. */
export interface ChannelBars {
  count: number;
  step: number;
  low: number[];
  high: number[];
}

/** Tiles in rows of `columns`, each with its cells in row-major order. A null value is not finite. */
export interface Slice {
  columns: number;
  tile: [height: number, width: number];
  pages: number;
  indices: number[];
  values: (number | null)[];
}

export interface OverlayAnswer {
  title: string;
  unit: string;
  numbers: (number | null)[];
  combine: "sum" | "max" | "min";
  lowIsHot: boolean;
  /** How many layers lack a number because it is not known. */
  unknown: number;
  unmatchedCount: number;
  unmatched: string[];
}

export interface Answers {
  summary: Summary;
  layers: Layers;
  weights: Weight[];
  "receptive-fields": (string | null)[];
  index: SearchIndex;
  outline: Outline;
  findings: Findings;
  "weight-findings": Findings;
  node: NodeAnswer;
  value: ValueAnswer;
  operator: OperatorAnswer;
  group: GroupAnswer;
  tensor: TensorAnswer;
  statistics: {
    facts: Fact[];
    int8: Fact[];
    histogram: Histogram | null;
    channels: ChannelBars | null;
  } | null;
  "tensor-values": { start: number; pages: number; values: string[] };
  "tensor-slice": Slice;
  overlay: OverlayAnswer;
  "overlay-file": OverlayAnswer;
}
