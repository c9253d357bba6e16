/** What the two panes share: the camera, the folds, the graph, the toggles and the theme. */

import { computed, effect, signal, untracked } from "@preact/signals";
import { overlap } from "../engine/boxes";
import { entranceOf } from "../store/places";
import type { Camera, Toggles } from "../store/types";
import { type Anchor, counterpartOf, type Guide } from "./alignment";
import { otherSide, SIDES, type Side } from "./answers";
import { cardsIn, type Pair } from "./pair";

/** Over about this many pixels of panning, a pane makes up for being out of step. */
const CATCH_UP = 250;

function anchorOf(pair: Pair, leader: Side, nodeOn: (side: Side) => number | undefined): Anchor | null {
  const [from, to] = [leader, otherSide(leader)].map((side) => {
    const [scene, node] = [pair.viewers[side].stage.scene.value, nodeOn(side)];
    return scene && node !== undefined && entranceOf(scene, { kind: "node", node });
  });
  return from && to ? { from, to } : null;
}

function guideFor(pair: Pair, leader: Side) {
  const anchors = computed(() =>
    pair.rows.flatMap((_, row) => anchorOf(pair, leader, (side) => pair.nodesOf(row, side)[0]) ?? []),
  );
  return computed((): Guide | null => {
    const [from, to] = [leader, otherSide(leader)].map(
      (side) => pair.viewers[side].stage.scene.value?.bounds,
    );
    void pair.viewers[otherSide(leader)].selection.value;
    const pin = anchorOf(pair, leader, (side) => pair.nodeNear(pair.chosen.value, side));
    const flow = pair.viewers[leader].stage.scene.value?.horizontal ? "x" : "y";
    return from && to ? { anchors: anchors.value, pin, from, to, flow } : null;
  });
}

function shareCamera(pair: Pair): void {
  const guides = SIDES.map((side) => guideFor(pair, side));
  let last: { side: Side; guide: Guide; camera: Camera } | null = null;
  let lag = { x: 0, y: 0 };
  // A canvas moves its own camera when it is resized, so the follower is put back in step after that.
  const resizes = signal(0);
  effect(() => {
    void pair.viewers.map(({ stage }) => stage.lens.size.value);
    queueMicrotask(() => resizes.value++);
  });
  effect(() => {
    void resizes.value;
    const side = pair.leader.value;
    const [{ lens }, follower] = [pair.viewers[side].stage, pair.viewers[otherSide(side)].stage.lens];
    const [guide, camera] = [pair.isLinked.value && guides[side].value, lens.camera.value];
    const before = last;
    last = guide ? { side, guide, camera } : null;
    if (!guide) return;
    const goal = counterpartOf(lens.view, guide);
    untracked(() => {
      // The way back is not quite the inverse of the way there, yet a change of hands must move nothing.
      if (before && before.side !== side) {
        lag = { x: follower.camera.value.x - goal.x, y: follower.camera.value.y - goal.y };
        return;
      }
      const { x, y, scale } = before?.camera ?? camera;
      const travel =
        (Math.hypot(camera.x - x, camera.y - y) * scale) / CATCH_UP +
        Math.abs(Math.log(camera.scale / scale)) * 3;
      const kept = before?.guide === guide ? Math.exp(-travel) : 0;
      lag = { x: lag.x * kept, y: lag.y * kept };
      const next = { x: goal.x + lag.x, y: goal.y + lag.y, scale: camera.scale };
      if (!before || (!travel && before.guide.anchors === guide.anchors)) follower.glideTo(next);
      else follower.jumpTo(next);
    });
  });
}

/** The group on the other side that holds the same layers, and is as folded or as open. */
function twinOf(pair: Pair, side: Side, group: number): number | undefined {
  const other = otherSide(side);
  const scene = pair.viewers[other].stage.scene.value;
  const nodes = pair.rowsIn(side, group).flatMap((row) => pair.nodesOf(row, other));
  if (!scene || !nodes.length) return undefined;
  const cards = nodes.map((node) => scene.cardOf(node)).filter((card) => card >= 0);
  if (pair.viewers[side].folded.value.has(group)) {
    const middle = cards[cards.length >> 1];
    return middle !== undefined && scene.face(middle).kind === "group" ? scene.cards.ids[middle] : undefined;
  }
  const held = new Set(cards);
  return scene.frames.find(({ box, group: candidate }) => {
    if (!cards.length || !overlap(box, scene.cardBoxes.get(cards[cards.length >> 1]))) return false;
    const inside = cardsIn(scene, candidate);
    return inside.filter((card) => held.has(card)).length >= 0.7 * Math.max(inside.length, held.size);
  })?.group;
}

function shareFolds(pair: Pair): void {
  const own = pair.viewers.map(({ toggleGroup, foldAll }) => ({ toggleGroup, foldAll }));
  for (const side of SIDES) {
    const [viewer, other] = [pair.viewers[side], own[otherSide(side)]];
    const canFlip = viewer.transport.offers("fold");
    // A file has only whole layouts, and any click may lead to another.
    if (!canFlip)
      onChange(
        pair,
        side,
        () => viewer.folds.value.base,
        (base) => pair.isLinked.value && other.foldAll(base),
      );
    viewer.toggleGroup = (group) => {
      const twin = canFlip && pair.isLinked.value ? twinOf(pair, side, group) : undefined;
      own[side].toggleGroup(group);
      if (twin !== undefined) other.toggleGroup(twin);
    };
    viewer.foldAll = (base) => {
      own[side].foldAll(base);
      if (pair.isLinked.value) other.foldAll(base);
    };
  }
}

/** Calls `act` when something about a pane changes while that pane leads. */
function onChange<T>(pair: Pair, side: Side, read: () => T, act: (value: T) => unknown): void {
  let last = untracked(read);
  effect(() => {
    const value = read();
    if (value !== last && pair.leader.peek() === side) untracked(() => act(value));
    last = value;
  });
}

function shareChoices(pair: Pair, side: Side): void {
  const [viewer, other] = [pair.viewers[side], pair.viewers[otherSide(side)]];
  onChange(
    pair,
    side,
    () => viewer.theme.value,
    (theme) => (other.theme.value = theme),
  );
  onChange(
    pair,
    side,
    () => viewer.toggles.value,
    (toggles) => {
      for (const name of Object.keys(toggles) as (keyof Toggles)[])
        if (other.toggles.value[name] !== toggles[name]) other.toggle(name);
    },
  );
  onChange(
    pair,
    side,
    () => viewer.graph.value,
    (graph) => {
      const shared = pair.rows.find(
        ({ graphs }) => graphs[side] === graph && graphs[otherSide(side)] !== null,
      );
      const twin = shared?.graphs[otherSide(side)] ?? other.graph.value;
      if (twin !== other.graph.value && !other.busy.value) other.showGraph(twin);
    },
  );
}

/** Call it once both pictures are up. */
export function moveTogether(pair: Pair): void {
  shareCamera(pair);
  shareFolds(pair);
  for (const side of SIDES) shareChoices(pair, side);
}
