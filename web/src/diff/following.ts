/** Keeps the two panes in step: the camera, the folds, the graph, the toggles and the theme. */

import { computed, effect, signal, untracked } from "@preact/signals";
import { overlap } from "../engine/boxes";
import type { Camera } from "../engine/viewport";
import type { Folding } from "../state/graph-view";
import { entranceOf } from "../state/places";
import type { Toggles } from "../state/preferences";
import { type Anchor, counterpartOf, type Guide } from "./alignment";
import { cardsIn, type Pair } from "./pair";
import { otherSide, SIDES, type Side } from "./sides";

/** The pixels of panning over which the following pane's offset from its target decays. */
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
    void pair.viewers[otherSide(leader)].stage.selection.value;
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
    void pair.viewers.map(({ stage }) => stage.viewport.size.value);
    queueMicrotask(() => resizes.value++);
  });
  effect(() => {
    void resizes.value;
    const side = pair.leader.value;
    const [{ viewport }, follower] = [pair.viewers[side].stage, pair.viewers[otherSide(side)].stage.viewport];
    const [guide, camera] = [pair.isLinked.value && guides[side].value, viewport.camera.value];
    const before = last;
    last = guide ? { side, guide, camera } : null;
    if (!guide) return;
    const goal = counterpartOf(viewport.view, guide);
    untracked(() => {
      // The mapping is not exactly invertible. When the other pane takes the lead, keep the error so nothing jumps.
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

/** The group in the other pane that holds the matching layers and is in the same state, folded or open. */
function matchingGroup(pair: Pair, side: Side, group: number): number | undefined {
  const other = otherSide(side);
  const scene = pair.viewers[other].stage.scene.value;
  const nodes = pair.rowsIn(side, group).flatMap((row) => pair.nodesOf(row, other));
  if (!scene || !nodes.length) return undefined;
  const cards = nodes.map((node) => scene.cardOf(node)).filter((card) => card >= 0);
  if (pair.viewers[side].graph.folded.value.has(group)) {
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
  let isEchoing = false;
  for (const side of SIDES) {
    const { graph, transport } = pair.viewers[side];
    const echo = (folding: Folding) => {
      if (isEchoing || !pair.isLinked.value) return;
      isEchoing = true;
      void pair.viewers[otherSide(side)].graph.fold(folding);
      isEchoing = false;
    };
    const canFlip = transport.offers("fold");
    // An exported file has only whole layouts, and any click may switch to another, so follow the base folding.
    if (!canFlip)
      onChange(
        pair,
        side,
        () => graph.folds.value.base,
        (base) => echo({ base }),
      );
    graph.onFold = (folding) => {
      if ("base" in folding) return echo(folding);
      const group = canFlip && !isEchoing ? matchingGroup(pair, side, folding.group) : undefined;
      if (group !== undefined) echo({ group });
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
    () => viewer.preferences.theme.value,
    (theme) => (other.preferences.theme.value = theme),
  );
  onChange(
    pair,
    side,
    () => viewer.preferences.toggles.value,
    (toggles) => {
      for (const name of Object.keys(toggles) as (keyof Toggles)[])
        if (other.preferences.toggles.value[name] !== toggles[name]) other.preferences.toggle(name);
    },
  );
  onChange(
    pair,
    side,
    () => viewer.graph.id.value,
    (graph) => {
      const shared = pair.rows.find(
        ({ graphs }) => graphs[side] === graph && graphs[otherSide(side)] !== null,
      );
      const counterpart = shared?.graphs[otherSide(side)] ?? other.graph.id.value;
      if (counterpart !== other.graph.id.value && !other.busy.value) other.tabs.showGraph(counterpart);
    },
  );
}

/** Links the two panes. Call it once both pictures are drawn. */
export function moveTogether(pair: Pair): void {
  shareCamera(pair);
  shareFolds(pair);
  for (const side of SIDES) shareChoices(pair, side);
}
