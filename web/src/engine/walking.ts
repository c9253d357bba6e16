/** Moves the selection from card to card, for the arrow keys. */

import type { Part } from "../protocol";
import { type Box, centreOf, type Point } from "./boxes";
import type { Scene } from "./scene";

export type Heading = "up" | "down" | "left" | "right";

/** The card for which `cost` is least and finite, or -1. */
function best(cards: Iterable<number>, cost: (card: number) => number): number {
  let [least, found] = [Infinity, -1];
  for (const card of cards) {
    const each = cost(card);
    if (each < least) [least, found] = [each, card];
  }
  return found;
}

export function nearestCard(scene: Scene, view: Box, wanted: (card: number) => boolean = () => true): number {
  const middle = centreOf(view);
  const distance = (card: number) => {
    const { x, y } = centreOf(scene.cardBoxes.get(card));
    return wanted(card) ? Math.hypot(x - middle.x, y - middle.y) : Infinity;
  };
  const inSight = best(scene.cardBoxes.search(view), distance);
  return inSight >= 0 ? inSight : best(scene.cards.faces.keys(), distance);
}

export function lastCard(scene: Scene): number {
  const along = scene.horizontal ? scene.cards.xs : scene.cards.ys;
  return best(along.keys(), (card) => -along[card]);
}

/** The layer stacked above or below a node in its card. */
function stackedBeside(scene: Scene, card: number, node: number, step: number): Part | null {
  const members = scene.members(card);
  const stack = [
    ...new Set(
      scene
        .face(card)
        .bands.filter((band) => band.fill)
        .map((band) => members[band.member]),
    ),
  ];
  const next = stack.includes(node) ? stack[stack.indexOf(node) + step] : undefined;
  return next === undefined ? null : { kind: "node", node: next };
}

/** The card at which a step from a part begins, and whether moving to that card already completes the step. */
function stepOrigin(scene: Scene, part: Part, forwards: boolean): { card: number; arrived: boolean } {
  const card = scene.cardOfPart(part);
  if (card >= 0) return { card, arrived: false };
  if (part.kind === "value") {
    const [edge] = scene.edgesOfPart(part);
    const end = (forwards ? scene.edges.targets : scene.edges.sources)[edge] ?? -1;
    // The pill of a graph's input or output stands for the value itself.
    return { card: end, arrived: end < 0 || scene.members(end).length > 0 };
  }
  const box = scene.boxOfPart(part);
  return { card: box ? (scene.cardBoxes.search(box)[0] ?? -1) : -1, arrived: true };
}

/** The part one step away: along an edge if `heading` is parallel to the flow, and otherwise the next card across. */
export function step(scene: Scene, part: Part, heading: Heading): { part: Part; card: number } | null {
  const sign = heading === "down" || heading === "right" ? 1 : -1;
  const followsFlow = scene.horizontal === (heading === "left" || heading === "right");
  const { card, arrived } = stepOrigin(scene, part, sign > 0);
  if (card < 0) return null;
  if (arrived) return { part: scene.partOf(card), card };
  const stacked = followsFlow && part.kind === "node" && stackedBeside(scene, card, part.node, sign);
  if (stacked) return { part: stacked, card };

  const here = centreOf(scene.cardBoxes.get(card));
  const offset = (other: number): Point => {
    const { x, y } = centreOf(scene.cardBoxes.get(other));
    return scene.horizontal ? { x: y - here.y, y: x - here.x } : { x: x - here.x, y: y - here.y };
  };
  const joined =
    sign > 0
      ? scene.edgesFrom(card).map((edge) => scene.edges.targets[edge])
      : scene.edgesInto(card).map((edge) => scene.edges.sources[edge]);
  const next = followsFlow
    ? best(joined, (other) => (other === card ? Infinity : Math.hypot(offset(other).x, offset(other).y)))
    : best(scene.cards.faces.keys(), (other) => {
        const { x, y } = offset(other);
        return x * sign > 8 && Math.abs(y) < 240 ? x * sign + 4 * Math.abs(y) : Infinity;
      });
  return next < 0 ? null : { part: scene.partOf(next), card: next };
}
