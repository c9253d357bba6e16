/** Random edits, folds, selections and traces. After each, what is lit must be what a plain search finds. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { DIRECTIONS } from "../src/graph/tracing";
import type { Part } from "../src/protocol";
import { type Page, pageOf } from "./harness";
import { caffe, insertedAfter, type Layer, layer, ncnn, without } from "./nets";

const SEEDS = 8;
const STEPS = 150;

function generator(seed: number) {
  let state = seed;
  const below = (count: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * count);
  };
  return { below, pick: <T>(items: readonly T[]) => items[below(items.length)] };
}

/** Scopes in which several lanes run side by side and sometimes join, so that a folded group mixes unrelated paths. */
function randomNet({ below, pick }: ReturnType<typeof generator>): Layer[] {
  const layers = [layer("x"), layer("y"), layer("z")];
  for (let count = 0; count < 48; count++) {
    const recent = layers.slice(-5).map(({ name }) => name);
    const inputs = new Set(below(5) ? [pick(recent)] : [pick(recent), pick(layers).name]);
    layers.push(layer(`part${count >> 4}/unit${count >> 2}/n${count}`, ...inputs));
  }
  return layers;
}

/** The pairs of writer and reader on the paths that lead to, or from, some layers. */
function plainSearch(layers: Layer[], starts: string[], direction: "upstream" | "downstream") {
  const wires = layers.flatMap(({ name, inputs }) => inputs.map((input) => [input, name]));
  const [near, far] = direction === "upstream" ? [1, 0] : [0, 1];
  const found = new Set(starts);
  for (const name of found) for (const wire of wires) if (wire[near] === name) found.add(wire[far]);
  return { found: [...found], wires: wires.filter((wire) => found.has(wire[near])) };
}

const isOwn = (name: string) => !name.endsWith("_split");

/** A part as this test knows it: a layer, or the value that it writes. A group is whatever layers it holds. */
type Known = { kind: "node" | "value"; name: string } | { kind: "group" } | null;

function layersOf(page: Page, part: Part): string[] {
  const { structure } = page;
  if (part.kind === "value")
    return [...structure.outputs.nodesOf(part.value)].map((node) => structure.title(node));
  const nodes = part.kind === "group" ? structure.membersOf(part.group) : [part.node ?? -1];
  return nodes.map((node) => structure.title(node)).filter(isOwn);
}

function checkKept(page: Page, layers: Layer[], part: Part | null | undefined, known: Known): void {
  if (known?.kind === "group") return;
  const isThere = known && layers.some(({ name }) => name === known.name);
  assert.deepEqual(
    part ? [part.kind, ...layersOf(page, part)] : null,
    isThere ? [known.kind, known.name] : null,
  );
}

/** Returns whether the trace passed through a folded group. */
function checkTrace(page: Page, layers: Layer[]): boolean {
  const { scene, structure } = page;
  const [trace, traced] = [page.viewer.stage.trace.value, page.viewer.stage.traced.value];
  assert.equal(traced === null, trace === null);
  if (!trace || !traced) return false;
  const starts = layersOf(page, trace.origin);
  const none = { found: [], wires: [] };
  const up = trace.direction === "downstream" ? none : plainSearch(layers, starts, "upstream");
  const down = trace.direction === "upstream" ? none : plainSearch(layers, starts, "downstream");
  // A value's writer feeds it, but is not fed by it.
  const fed = down.found.filter((name) => trace.origin.kind !== "value" || !starts.includes(name));
  const expected = [...new Set([...up.found, ...fed])].sort();
  assert.deepEqual(page.litLayers.filter(isOwn), expected);

  const cardOf = (name: string) => scene.cardOf(page.layer(name).node);
  const holdsLayers = (card: number) => scene.members(card).length > 0;
  // A Split has no card, but in a folded group it lights that group's.
  const forks = page.litLayers.filter((name) => !isOwn(name) && scene.hides(page.layer(name)));
  const cards = [...traced.cards.keys()].filter((card) => traced.cards[card] && holdsLayers(card));
  assert.deepEqual(new Set(cards), new Set([...expected, ...forks].map(cardOf)));

  const { sources, targets } = scene.edges;
  const edges = [...traced.edges.keys()].filter((edge) => traced.edges[edge] && holdsLayers(targets[edge]));
  const wires = [...up.wires, ...down.wires]
    .map((wire) => wire.map(cardOf))
    .filter(([from, to]) => from !== to);
  assert.deepEqual(
    new Set(edges.map((edge) => `${sources[edge]},${targets[edge]}`)),
    new Set(wires.map(String)),
  );
  return structure.groups.length > 0 && cards.some((card) => scene.face(card).kind === "group");
}

for (const [file, write] of [
  ["net.param", ncnn],
  ["net.prototxt", caffe],
] as const) {
  test(`the lit layers of ${file} are those of a plain search`, async () => {
    let throughGroups = 0;
    for (let seed = 1; seed <= SEEDS; seed++) {
      const random = generator(seed);
      const { below, pick } = random;
      let layers = randomNet(random);
      const page = await pageOf([file, write(layers)]);
      const { stage, graph } = page.viewer;
      let [selected, origin]: Known[] = [null, null];

      const edit = async (step: number) => {
        const { name, inputs } = pick(layers);
        const remains = without(layers, name);
        const canRemove =
          inputs.length && remains.every((each) => new Set(each.inputs).size === each.inputs.length);
        layers =
          canRemove && below(2) ? remains : insertedAfter(layers, name, name.replace(/\w+$/, `new${step}`));
        const flipped = () => graph.folds.value.flipped.map((group) => page.structure.groups[group].key);
        const [revision, before] = [page.scene.model.revision, flipped()];
        const wasDrawn = stage.selection.value && !page.scene.hides(stage.selection.value);
        await page.edit(file, write(layers));
        assert.equal(page.scene.model.revision, revision + 1);
        const isDrawn = stage.selection.value && !page.scene.hides(stage.selection.value);
        if (wasDrawn && stage.selection.value?.kind === "node") assert.ok(isDrawn);
        // Groups round a selection that was drawn are opened.
        const named = before.filter(
          (key) => key.startsWith("part") && page.structure.groupKeys.idsOf(key).length,
        );
        if (!wasDrawn)
          assert.deepEqual(
            named.filter((key) => !flipped().includes(key)),
            [],
          );
      };
      const select = async () => {
        const { name } = pick(layers);
        const group = below(page.structure.groups.length);
        // A value in Caffe is renamed when the layer that writes it begins or ends to work in place.
        const kind = pick(
          write === ncnn
            ? (["node", "node", "value", "group"] as const)
            : (["node", "node", "group"] as const),
        );
        const part =
          kind === "group" ? { kind, group } : kind === "node" ? page.layer(name) : page.value(name);
        selected = kind === "group" ? { kind } : { kind, name };
        if (below(2)) stage.select(part);
        else await graph.reveal(part);
      };
      const trace = async () => {
        await page.run(`trace-${pick(DIRECTIONS)}`);
        origin = stage.trace.value && selected;
      };
      const fold = () => graph.fold({ group: below(page.structure.groups.length) });
      const foldAll = () =>
        page.run(pick(["fold-all", "fold-all", "unfold-all", "fold-auto", "toggle-horizontal"]));

      for (let step = 0; step < STEPS; step++) {
        await pick([edit, edit, select, select, trace, trace, fold, fold, foldAll])(step);
        try {
          checkKept(page, layers, stage.selection.value, selected);
          checkKept(page, layers, stage.trace.value?.origin, origin);
          if (checkTrace(page, layers)) throughGroups++;
        } catch (error) {
          throw new Error(`seed ${seed}, step ${step}: ${page.viewer.tabs.link()}`, { cause: error });
        }
      }
    }
    assert.ok(throughGroups > STEPS, `only ${throughGroups} traces passed through a folded group`);
  });
}
