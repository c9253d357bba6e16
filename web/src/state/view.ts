/** The user's view of a graph, and how it carries over to a later revision of the model. */

import { Counterparts, counterpartGraph } from "../graph/counterparts";
import type { Structure } from "../graph/structure";
import type { Trace } from "../graph/tracing";
import type { Folds, ModelEntry, Part } from "../protocol";
import type { Place } from "./places";

/** Folds, selection, trace and camera, in the ids of one revision of one graph. Omitted fields take their defaults. */
export interface View {
  folds?: Folds | null;
  selection?: Part | null;
  trace?: Trace | null;
  /** The camera goes to the first of these places whose part is in the picture. */
  places?: Place[];
  /** Unfolds the groups around the selection. If there is no place, the camera also goes to the selection. */
  revealsSelection?: boolean;
}

/** A graph to show. The default is the main graph of the first model. */
export interface Target {
  model?: string;
  graph?: number;
  revision?: number;
  /** The view to restore. Passing a function costs one more request, for the graph's structure. */
  view?: View | ((structure: Structure) => View);
  /** A message to show once the graph is displayed. */
  note?: string;
}

/** A view, with the model and the structure that are needed to interpret its ids later. */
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

/** The target that restores a snapshot in the latest revision of its model. */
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
