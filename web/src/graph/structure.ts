import type { PackedStructure, PortColumns } from "../protocol";
import { integers, invert } from "./columns";
import { NameIndex } from "./name-index";

/** The values at the inputs of all nodes, or at their outputs. */
class Ports {
  private readonly starts;
  private readonly values;
  private readonly nodes;
  private readonly portsOf;

  constructor(columns: PortColumns, valueCount: number) {
    this.starts = integers(columns.starts);
    this.values = integers(columns.values);
    this.nodes = new Int32Array(this.values.length);
    for (let node = 1; node < this.starts.length; node++)
      this.nodes.fill(node - 1, this.starts[node - 1], this.starts[node]);
    this.portsOf = invert(this.values, valueCount);
  }

  valuesOf(node: number): Int32Array {
    return this.values.subarray(this.starts[node], this.starts[node + 1]);
  }

  nodesOf(value: number): Int32Array {
    return this.portsOf(value).map((port) => this.nodes[port]);
  }
}

/** The names, wiring and groups of one revision of a graph, independent of its layout. It is immutable. */
export class Structure {
  readonly ops;
  readonly weights;
  readonly looseWeights;
  readonly types;
  readonly groups;
  readonly nodeGroups;
  readonly inputs;
  readonly outputs;
  /** The layers' names. An unnamed layer is named after its type and its first output. */
  readonly layerNames;
  readonly valueNames;
  readonly groupKeys;
  private readonly names;
  private members: number[][] | undefined;

  constructor(packed: PackedStructure) {
    const { names, ops, values, groups } = packed;
    this.names = names;
    this.ops = ops;
    this.weights = packed.weights;
    this.looseWeights = packed.looseWeights;
    this.types = packed.types;
    this.groups = groups;
    this.nodeGroups = packed.nodeGroups;
    this.inputs = new Ports(packed.inputs, values.length);
    this.outputs = new Ports(packed.outputs, values.length);
    this.layerNames = new NameIndex(
      ops.length,
      (node) => names[node] || `${ops[node]}:${this.outputName(node)}`,
    );
    this.valueNames = new NameIndex(values.length, (value) => values[value]);
    this.groupKeys = new NameIndex(groups.length, (group) => groups[group].key);
  }

  /** A layer's display name. */
  title(node: number): string {
    return this.names[node] || this.outputName(node) || this.ops[node];
  }

  outputName(node: number): string {
    return this.valueNames.nameOf(this.outputs.valuesOf(node)[0]) ?? "";
  }

  /** The groups that hold a node, innermost first. */
  *groupsAround(node: number): Generator<number> {
    for (let group = this.nodeGroups[node]; group >= 0; group = this.groups[group].parent) yield group;
  }

  /** A group's nodes, at any depth. */
  membersOf(group: number): readonly number[] {
    if (!this.members) {
      this.members = this.groups.map(() => []);
      for (const node of this.ops.keys())
        for (const each of this.groupsAround(node)) this.members[each].push(node);
    }
    return this.members[group];
  }

  looseWeightNamed(name: string): number | undefined {
    const slot = Object.entries(this.looseWeights).find(([, each]) => each === name)?.[0];
    return slot === undefined ? undefined : Number(slot);
  }
}
