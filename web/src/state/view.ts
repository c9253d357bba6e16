/** What the user has done to a graph, and how that carries over to a later revision of its model. */

import { Counterparts, counterpartGraph } from "../graph/counterparts";
import type { Structure } from "../graph/structure";
import type { Trace } from "../graph/tracing";
import type { Folds, ModelEntry, Part } from "../protocol";
import type { Place } from "./places";

/** Its ids are those of one revision of one graph. What is left out takes its default. */
export interface View {
  folds?: Folds | null;
  selection?: Part | null;
  trace?: Trace | null;
  /** The camera goes to the first of these that the picture has. */
  places?: Place[];
  /** Unfold the groups round the selection. Without a place, also go to it. */
  revealsSelection?: boolean;
}

/** A graph to show. The default is the main graph of the first model. */
export interface Target {
  model?: string;
  graph?: number;
  revision?: number;
  /** A function costs one more request, for the graph's structure. */
  view?: View | ((structure: Structure) => View);
  /** To be told on arrival. */
  note?: string;
}

/** A view with all that it takes to understand its ids later. */
export interface Snapshot {
  model: ModelEntry;
  graph: number;
  view(): View;
  structure: Promise<Structure | null> | null;
}

function carriedOver(
  { folds, selection, trace, places = [], revealsSelection }: View,
  to: Counterparts,
): View {
  const origin = trace && to.part(trace.origin);
  return {
    folds: folds && to.folds(folds),
    selection: selection && to.part(selection),
    trace: origin && { ...trace, origin },
    places: places.flatMap((place) => {
      const part = to.part(place.part);
      return part ? { ...place, part } : [];
    }),
    revealsSelection,
  };
}

/** Where a snapshot leads in the latest revision of its model. */
export async function targetOf(snapshot: Snapshot, latest: ModelEntry = snapshot.model): Promise<Target> {
  const { model, graph } = snapshot;
  if (latest.revision <= model.revision)
    return { model: model.id, graph, revision: model.revision, view: snapshot.view() };
  const address = { model: model.id, revision: latest.revision };
  const same = counterpartGraph(graph, model, latest);
  if (same === undefined) {
    const parent = model.graphs[graph].parent;
    const instead = (parent === null ? undefined : counterpartGraph(parent, model, latest)) ?? latest.main;
    const note = `${model.name} no longer has the graph ${model.graphs[graph].name}.`;
    return { ...address, graph: instead, note };
  }
  const before = await snapshot.structure;
  const base = snapshot.view().folds?.base;
  if (!before) return { ...address, graph: same, view: { folds: base && { base, flipped: [] } } };
  let counterparts: Counterparts | undefined;
  const view = (after: Structure) => {
    counterparts ??= new Counterparts(before, after);
    return carriedOver(snapshot.view(), counterparts);
  };
  return { ...address, graph: same, view };
}
