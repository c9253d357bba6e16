/** The highlighting of a picture, by card and by edge: overlays, marks, search matches and traces. */

import type { Part } from "../protocol";
import { clamp } from "./boxes";
import type { Change } from "./overlay";
import { MARKS, type Mark, type Overlay } from "./overlay";
import type { Scene } from "./scene";
import type { Traced } from "./traced";

export interface Heat {
  /** The overlay's number for each card; NaN if none of the card's nodes has one. */
  numbers: Float64Array;
  cold: number;
  hot: number;
  format: (value: number) => string;
}

/** A selected or hovered part, with its card and its edges. */
export interface Focus {
  part: Part;
  card: number;
  edges: ReadonlySet<number>;
}

export type Tally = Partial<Record<Change, number>>;

export interface Emphasis {
  heat: Heat | null;
  marks: ReadonlyMap<number, Mark>;
  tallies: ReadonlyMap<number, Tally>;
  matches: ReadonlySet<number>;
  related: ReadonlySet<number>;
  traced: Traced | null;
  selected: Focus | null;
  hovered: Focus | null;
}

const COMBINE = { sum: (a: number, b: number) => a + b, max: Math.max, min: Math.min };

export function heatOf(scene: Scene, overlay: Overlay | null): Heat | null {
  if (!overlay?.numbers) return null;
  const combine = COMBINE[overlay.combine ?? "sum"];
  const numbers = new Float64Array(scene.cardBoxes.count).fill(Number.NaN);
  for (const [node, own] of scene.nodeCards.entries()) {
    const value: number | null = overlay.numbers[node];
    const card = overlay.includesHidden && value != null ? scene.cardOf(node) : own;
    if (card < 0 || value == null || !(overlay.scale || Number.isFinite(value))) continue;
    numbers[card] = Number.isNaN(numbers[card]) ? value : combine(numbers[card], value);
  }
  const format = overlay.format ?? ((value) => String(Number(value.toPrecision(3))));
  if (overlay.scale) return { numbers, ...overlay.scale, format };
  let least = Infinity;
  let most = -Infinity;
  for (const value of numbers) {
    if (value < least) least = value;
    if (value > most) most = value;
  }
  if (least > most) least = most = 0;
  return overlay.lowIsHot
    ? { numbers, cold: most, hot: least, format }
    : { numbers, cold: least, hot: most, format };
}

/** A card's position on the overlay's colour scale, from 0 to 1; NaN if it has no number. */
export function warmth({ numbers, cold, hot }: Heat, card: number): number {
  return cold === hot ? numbers[card] * 0 + 0.5 : clamp((numbers[card] - cold) / (hot - cold), 0, 1);
}

export function marksOf(
  scene: Scene,
  ...sources: (ReadonlyMap<number, Mark> | null | undefined)[]
): Map<number, Mark> {
  const marks = new Map<number, Mark>();
  for (const source of sources) {
    for (const [node, mark] of source ?? []) {
      const card = scene.cardOf(node);
      const known = marks.get(card);
      if (card >= 0 && (!known || MARKS.indexOf(mark) > MARKS.indexOf(known))) marks.set(card, mark);
    }
  }
  return marks;
}

export function talliesOf(scene: Scene, overlay: Overlay | null): Map<number, Tally> {
  const tallies = new Map<number, Tally>();
  for (const { change, nodes } of overlay?.changes ?? []) {
    for (const card of cardsOf(scene, nodes)) {
      const tally = tallies.get(card) ?? {};
      tallies.set(card, { ...tally, [change]: (tally[change] ?? 0) + 1 });
    }
  }
  return tallies;
}

/** The most severe of a card's changes, which decides its colour. */
export const mostSevere = (tally: Tally) => MARKS.findLast((mark) => mark in tally) as Change;

/** The cards that have changes, in painting order: the most severe last, so that it lies on top. */
export function bySeverity(tallies: ReadonlyMap<number, Tally>, cards: Iterable<number>): [number, Tally][] {
  const layers = MARKS.map((): [number, Tally][] => []);
  for (const card of cards) {
    const tally = tallies.get(card);
    if (tally) layers[MARKS.indexOf(mostSevere(tally))].push([card, tally]);
  }
  return layers.flat();
}

export function cardsOf(scene: Scene, nodes: readonly number[] | null): Set<number> {
  return new Set((nodes ?? []).map((node) => scene.cardOf(node)).filter((card) => card >= 0));
}

export function focusOf(scene: Scene, part: Part | null): Focus | null {
  return part && { part, card: scene.cardOfPart(part), edges: new Set(scene.edgesOfPart(part)) };
}
