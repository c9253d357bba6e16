/**
 * A view as the fragment of a URL. It names parts, so that it outlasts an edit:
 * #model=0,net.param&graph=main&direction=down&folds=auto&opened=stage1&select=layer,conv2&at=0,40,1,layer,conv2
 */

import { graphNames } from "../graph/counterparts";
import { choicesOf, FOLD_BASES, foldsOf } from "../graph/folds";
import type { NameIndex } from "../graph/name-index";
import type { Structure } from "../graph/structure";
import { canTrace, DIRECTIONS } from "../graph/tracing";
import type { ModelEntry, Part } from "../protocol";
import type { Target, View } from "./view";

/** The comma-separated items of each field of a fragment, still escaped. */
export type Link = ReadonlyMap<string, string[]>;

function escaped(name: string): string {
  const whole = name.replace(/\p{Surrogate}/gu, "\uFFFD");
  return encodeURIComponent(whole).replaceAll("~", "%7E").replaceAll("%2F", "/").replaceAll("%3A", ":");
}

function unescaped(word = ""): string {
  try {
    return decodeURIComponent(word);
  } catch {
    return word;
  }
}

/** An escaped name, followed by ~N if N earlier items have the same name. */
function wordFor(names: NameIndex, id: number): string {
  const occurrence = names.occurrenceOf(id);
  return escaped(names.nameOf(id)) + (occurrence ? `~${occurrence}` : "");
}

function idFor(names: NameIndex, word = ""): number | undefined {
  const [name, occurrence = 0] = word.split("~");
  return names.idsOf(unescaped(name))[Number(occurrence)];
}

function wordsFor(structure: Structure, part: Part): string[] {
  if (part.kind === "value") return ["value", wordFor(structure.valueNames, part.value)];
  if (part.kind === "group") return ["group", wordFor(structure.groupKeys, part.group)];
  if (part.kind === "node") return ["layer", wordFor(structure.layerNames, part.node)];
  if (part.node === null) return ["tensor", escaped(structure.looseWeights[part.slot] ?? "")];
  const label = escaped(structure.weights[part.node][part.slot] ?? "");
  return ["weight", wordFor(structure.layerNames, part.node), label];
}

function partFor(structure: Structure, [kind, word, label]: string[]): Part | null {
  if (kind === "tensor") {
    const slot = structure.looseWeightNamed(unescaped(word));
    return slot === undefined ? null : { kind, node: null, slot };
  }
  const names =
    kind === "value" ? structure.valueNames : kind === "group" ? structure.groupKeys : structure.layerNames;
  const id = idFor(names, word);
  if (id === undefined) return null;
  if (kind === "value") return { kind, value: id };
  if (kind === "group") return { kind, group: id };
  const slot = kind === "weight" ? structure.weights[id].indexOf(unescaped(label)) : -1;
  return slot < 0 ? { kind: "node", node: id } : { kind: "tensor", node: id, slot };
}

function fieldsFor({ folds, selection, trace, places: [place] = [] }: View, structure: Structure) {
  const choices = folds ? choicesOf(folds, structure) : [];
  const groups = (isFolded: boolean) =>
    choices
      .filter((choice) => choice.isFolded === isFolded)
      .map(({ group }) => wordFor(structure.groupKeys, group));
  const camera = place && [Math.round(place.x), Math.round(place.y), Number(place.scale.toPrecision(4))];
  return {
    folded: groups(true),
    opened: groups(false),
    select: selection ? wordsFor(structure, selection) : [],
    trace: trace ? [trace.direction, ...wordsFor(structure, trace.origin)] : [],
    at: place ? [...camera, ...wordsFor(structure, place.part)] : [],
  };
}

/** The URL fragment for a view. Without the structure, it names only the graph and how it is drawn. */
export function fragmentOf(
  { model, graph, horizontal }: { model: ModelEntry; graph: number; horizontal: boolean },
  view: View,
  structure: Structure | null,
): string {
  const fields = {
    model: [escaped(model.id), escaped(model.name)],
    graph: graph === model.main ? [] : [wordFor(graphNames(model.graphs), graph)],
    direction: [horizontal ? "right" : "down"],
    folds: view.folds ? [view.folds.base] : [],
    ...(structure && fieldsFor(view, structure)),
  };
  const given = Object.entries(fields).filter(([, words]) => words.length);
  return given.map(([name, words]) => `${name}=${words.join()}`).join("&");
}

export function parseLink(fragment: string): Link {
  const fields = fragment.replace(/^#/, "").split("&");
  return new Map(
    fields.map((field) => field.split("=")).map(([name, words = ""]) => [name, words.split(",")]),
  );
}

/** Whether the link says that the graph flows left to right; undefined if it does not say. */
export function isHorizontal(link: Link): boolean | undefined {
  const [direction] = link.get("direction") ?? [];
  return direction === undefined ? undefined : direction === "right";
}

/** The view that a link describes. Fields that are invalid, or name parts that are gone, are ignored. */
function viewIn(link: Link, structure: Structure): View {
  const field = (name: string) => link.get(name) ?? [];
  const base = FOLD_BASES.find((each) => each === field("folds")[0]);
  const choices = (name: string, isFolded: boolean) =>
    field(name).flatMap((word) => {
      const group = idFor(structure.groupKeys, word);
      return group === undefined ? [] : { group, isFolded };
    });
  const direction = DIRECTIONS.find((each) => each === field("trace")[0]);
  const origin = partFor(structure, field("trace").slice(1));
  const [x, y, scale] = field("at").map(Number);
  const part = partFor(structure, field("at").slice(3));
  const places = part && Number.isFinite(x + y + scale) && scale > 0 ? [{ part, x, y, scale }] : [];
  return {
    folds: base && foldsOf(base, [...choices("folded", true), ...choices("opened", false)], structure),
    selection: partFor(structure, field("select")),
    trace: direction && origin && canTrace(origin) ? { direction, origin } : null,
    places,
    revealsSelection: !places.length,
  };
}

/** The model that a link names, by id and name, since a restarted server reuses ids. Throws if it is not open. */
export function modelOf(link: Link, models: ModelEntry[]): ModelEntry {
  const [id, name] = (link.get("model") ?? []).map(unescaped);
  const model = models.find((each) => each.id === id && each.name === name);
  if (!model) throw new Error(`This link leads to ${name ?? "a model"}, which is not open here.`);
  return model;
}

export function linkedTarget(link: Link, model: ModelEntry): Target {
  if (model.state !== "ready") return { model: model.id };
  const address = { model: model.id, revision: model.revision };
  const [word] = link.get("graph") ?? [];
  const graph = word === undefined ? model.main : idFor(graphNames(model.graphs), word);
  if (graph === undefined)
    return { ...address, note: `${model.name} no longer has the graph ${unescaped(word)}.` };
  return { ...address, graph, view: (structure) => viewIn(link, structure) };
}
