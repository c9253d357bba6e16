/** The answers to "scene" and "names", as viewer/packing.py writes them. */

import type { Folds, ModelEntry } from "../store/types";

/** Little-endian numbers in base64. */
type Column = string;
export type WireBox = [x: number, y: number, width: number, height: number];

export type WireBand = [
  role: "node" | "tensor" | "graph" | "plain",
  height: number,
  fill: string,
  left: string,
  right: string,
  member: number,
  slot: number,
];

export type FaceKind = "layer" | "input" | "output" | "group" | "tensor";

export interface WireScene {
  model: ModelEntry;
  graph: number;
  horizontal: boolean;
  /** Shapes are still being worked out: ask again with `shapes: true`. */
  provisional: boolean;
  /** Says what is missing, if the whole graph can't be drawn. */
  warning?: string;
  folds: Folds;
  width: number;
  height: number;
  faces: [kind: FaceKind, width: number, height: number, bands: WireBand[]][];
  cards: {
    faces: Column;
    xs: Column;
    ys: Column;
    ids: Column;
    frames: Column;
    starts: Column;
    members: Column;
  };
  nodeCards: Column;
  valueLines: Column;
  valueNodes: Column;
  edges: { sources: Column; targets: Column; values: Column };
  routes: { starts: Column; ends: Column; xs: Column; ys: Column };
  labels: { values: Column; texts: Column; xs: Column; ys: Column; table: [text: string, width: number][] };
  stubs: [box: WireBox, text: string, edges: number[], outgoing: boolean, route: number][];
  frames: [box: WireBox, title: WireBox, text: string, note: string, group: number][];
  /** For each group on show that has identical ones: a number that they share. */
  twins: Record<number, number>;
  /** The card to open on, or -1 if there are none. */
  start: number;
}

export interface Names {
  nodes: string[];
  ops: string[];
  values: string[];
  /** By value: its element type and shape, or why they are unknown. */
  types: string[];
}

function bytesOf(column: Column): ArrayBuffer {
  const native = Uint8Array as { fromBase64?: (text: string) => Uint8Array<ArrayBuffer> };
  if (native.fromBase64) return native.fromBase64(column).buffer;
  const text = atob(column);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.buffer;
}

export const integers = (column: Column) => new Int32Array(bytesOf(column));
export const reals = (column: Column) => new Float64Array(bytesOf(column));
