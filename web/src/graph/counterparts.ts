/** Finds a part again after its model's file was edited. Ids shift, so parts are matched by name. */

import type { Folds, GraphEntry, ModelEntry, Part } from "../protocol";
import { choicesOf, foldsOf } from "./folds";
import { NameIndex } from "./name-index";
import type { Structure } from "./structure";

type Naming = [before: NameIndex, after: NameIndex];

/** An id's counterpart by the first naming that can tell. A naming is skipped if the name's count has changed. */
function counterpartOf(id: number, namings: Naming[]): number | undefined {
  for (const [before, after] of namings) {
    const name = before.nameOf(id);
    if (before.idsOf(name).length === after.idsOf(name).length)
      return after.idsOf(name)[before.occurrenceOf(id)];
  }
  return undefined;
}

function namings<T>(before: T, after: T, ...indices: ((of: T) => NameIndex)[]): Naming[] {
  return indices.map((index) => [index(before), index(after)]);
}

export const graphNames = (graphs: GraphEntry[]) =>
  new NameIndex(graphs.length, (graph) => graphs[graph].name);

function graphPaths(graphs: GraphEntry[]): NameIndex {
  const pathOf = (graph: number): string => {
    const { name, parent, holder } = graphs[graph];
    return parent === null ? name : `${pathOf(parent)}\n${holder}`;
  };
  return new NameIndex(graphs.length, pathOf);
}

/** The same graph in a later revision, if it is still there. */
export function counterpartGraph(graph: number, before: ModelEntry, after: ModelEntry): number | undefined {
  const found = counterpartOf(graph, namings(before.graphs, after.graphs, graphPaths, graphNames));
  const isRenamed =
    graph === before.main && !graphNames(before.graphs).idsOf(after.graphs[after.main].name).length;
  return found ?? (isRenamed ? after.main : undefined);
}

const layersWithOutputs = (of: Structure) =>
  new NameIndex(of.ops.length, (node) => `${of.layerNames.nameOf(node)}\n${of.outputName(node)}`);

const valuesWithWriters = (of: Structure) =>
  new NameIndex(of.types.length, (value) => {
    const [writer] = of.outputs.nodesOf(value);
    return `${of.valueNames.nameOf(value)}\n${writer === undefined ? "" : of.layerNames.nameOf(writer)}`;
  });

/** Maps parts from one revision of a graph to another. A removed or ambiguous part has no counterpart. */
export class Counterparts {
  private readonly layers;
  private readonly values;

  constructor(
    private readonly before: Structure,
    private readonly after: Structure,
  ) {
    this.layers = namings(before, after, layersWithOutputs, (of) => of.layerNames);
    this.values = namings(before, after, valuesWithWriters, (of) => of.valueNames);
  }

  part(part: Part): Part | null {
    const { before, after } = this;
    if (part.kind === "value") {
      const value = counterpartOf(part.value, this.values);
      return value === undefined ? null : { ...part, value };
    }
    if (part.kind === "group") {
      const group = this.group(part.group);
      return group === undefined ? null : { ...part, group };
    }
    if (part.kind === "tensor" && part.node === null) {
      const slot = after.looseWeightNamed(before.looseWeights[part.slot]);
      return slot === undefined ? null : { ...part, slot };
    }
    const node = counterpartOf(part.node ?? -1, this.layers);
    if (node === undefined) return null;
    if (part.kind === "node") return { ...part, node };
    const label = before.weights[part.node ?? -1][part.slot];
    const slot = after.weights[node][part.slot] === label ? part.slot : after.weights[node].indexOf(label);
    return slot < 0 ? null : { ...part, node, slot };
  }

  folds(folds: Folds): Folds {
    const choices = choicesOf(folds, this.before).flatMap((choice) => {
      const group = this.group(choice.group);
      return group === undefined ? [] : { ...choice, group };
    });
    return foldsOf(folds.base, choices, this.after);
  }

  /**
   * A group's counterpart. Many groups are inferred from the wiring and unnamed, so they are matched by their layers.
   */
  private group(group: number): number | undefined {
    const { before, after } = this;
    const kept = before.membersOf(group).flatMap((node) => counterpartOf(node, this.layers) ?? []);
    const shared = new Map<number, number>();
    for (const node of kept)
      for (const each of after.groupsAround(node)) shared.set(each, (shared.get(each) ?? 0) + 1);
    const [named] = after.groupKeys.idsOf(before.groups[group].key);
    if (shared.has(named)) return named;
    let [best, most]: [number | undefined, number] = [undefined, 0.5];
    for (const [each, count] of shared) {
      const overlap = count / (before.groups[group].layers + after.groups[each].layers - count);
      if (overlap > most) [best, most] = [each, overlap];
    }
    return best;
  }
}
