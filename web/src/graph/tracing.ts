/** Traces the layers upstream and downstream of a part of a graph. */

import type { Part } from "../protocol";
import { nodeOf } from "./parts";
import type { Structure } from "./structure";

export const DIRECTIONS = ["upstream", "downstream", "both"] as const;

export interface Trace {
  origin: Part;
  direction: (typeof DIRECTIONS)[number];
}

export const UPSTREAM = 1;
export const DOWNSTREAM = 2;

/** For each node and each value, the bits of the directions in which a trace reaches it. */
export interface Reach {
  nodes: Uint8Array;
  values: Uint8Array;
}

/** Whether a part can be traced. A weight that belongs to no layer has no connections. */
export const canTrace = (part: Part) => part.kind !== "tensor" || part.node !== null;

function nodesOf(structure: Structure, part: Part): readonly number[] {
  if (part.kind === "group") return structure.membersOf(part.group);
  const node = nodeOf(part);
  return node === null ? [] : [node];
}

export function reachOf(structure: Structure, { origin, direction }: Trace): Reach {
  const nodes = new Uint8Array(structure.ops.length);
  const values = new Uint8Array(structure.types.length);
  const walk = (bit: number, leaving: Structure["inputs"], entering: Structure["inputs"]) => {
    const waiting = [...nodesOf(structure, origin)];
    const follow = (value: number) => {
      if (values[value] & bit) return;
      values[value] |= bit;
      for (const node of entering.nodesOf(value)) waiting.push(node);
    };
    if (origin.kind === "value") follow(origin.value);
    for (const node of waiting) {
      if (nodes[node] & bit) continue;
      nodes[node] |= bit;
      for (const value of leaving.valuesOf(node)) follow(value);
    }
  };
  if (direction !== "downstream") walk(UPSTREAM, structure.inputs, structure.outputs);
  if (direction !== "upstream") walk(DOWNSTREAM, structure.outputs, structure.inputs);
  return { nodes, values };
}
