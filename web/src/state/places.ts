/** Keeps the user's position in the graph while the picture changes. */

import { around, centreOf, overlap, type Point } from "../engine/boxes";
import type { Scene } from "../engine/scene";
import type { Stage } from "../engine/stage";
import type { Camera } from "../engine/viewport";
import { nearestCard } from "../engine/walking";
import type { Part } from "../protocol";

/** How many parts the camera is recorded against. An edit may remove some of them. */
const LANDMARKS = 6;

/** A camera, relative to a part, so that it means the same in another layout of the graph. */
export interface Place extends Camera {
  part: Part;
}

/** The midpoint of the side of a part's box at which the flow enters. */
export function entranceOf(scene: Scene, part: Part): Point | null {
  const box = scene.boxOfPart(part);
  return box && { ...centreOf(box), ...(scene.horizontal ? { x: box.x } : { y: box.y }) };
}

export function placeAt({ scene, viewport }: Stage, part: Part): Place[] {
  const origin = scene.value && entranceOf(scene.value, part);
  const { x, y, scale } = viewport.camera.value;
  return origin ? [{ part, x: x - origin.x, y: y - origin.y, scale }] : [];
}

export function cameraAt(scene: Scene, { part, x, y, scale }: Place): Camera | null {
  const origin = entranceOf(scene, part);
  return origin && { x: origin.x + x, y: origin.y + y, scale };
}

/** The parts to record the camera against: the selection if it is visible, then the layers nearest the centre. */
function landmarksOf(scene: Scene, { selection, viewport }: Stage): Part[] {
  const part = selection.value;
  // Use a group's entrance: its frame may reach into view from far away, and would leave the view if folded.
  const entrance = part?.kind === "group" && entranceOf(scene, part);
  const box = entrance ? around(entrance, 0) : part && scene.boxOfPart(part);
  const cards: number[] = [];
  while (cards.length < LANDMARKS) {
    const card = nearestCard(scene, viewport.view, (each) => !cards.includes(each));
    if (card < 0) break;
    cards.push(card);
  }
  const partOf = (card: number): Part =>
    scene.members(card).length ? { kind: "node", node: scene.members(card)[0] } : scene.partOf(card);
  return [...(part && box && overlap(box, viewport.view) ? [part] : []), ...cards.map(partOf)];
}

/** Remembers which layer the user was looking at while a folded group hides it. */
export class PlaceKeeper {
  private kept: { places: Place[]; camera: Camera; selection: Part | null } | null = null;

  constructor(private readonly stage: Stage) {}

  /** The camera's position relative to several parts, the best first. */
  places(): Place[] {
    const { stage, kept } = this;
    const scene = stage.scene.value;
    if (!scene) return [];
    const fresh = landmarksOf(scene, stage).flatMap((part) => placeAt(stage, part));
    if (!kept || kept.selection !== stage.selection.value || !fresh.length) return fresh;
    if (kept.camera === stage.viewport.camera.value)
      return [...kept.places, ...fresh].slice(0, 2 * LANDMARKS);
    const [{ part }] = kept.places;
    const isStillThere = scene.cardOfPart(part) === scene.cardOfPart(fresh[0].part);
    return isStillThere ? [...placeAt(stage, part), ...fresh] : fresh;
  }

  /** Moves the camera to the first of these places whose part is in the picture, and returns that place. */
  goTo(places: Place[]): Place | undefined {
    const { scene, viewport, selection } = this.stage;
    this.forget();
    for (const [index, place] of places.entries()) {
      const camera = scene.value && cameraAt(scene.value, place);
      if (!camera) continue;
      viewport.jumpTo(camera);
      this.kept = { places: places.slice(index), camera: viewport.camera.value, selection: selection.value };
      return place;
    }
    return undefined;
  }

  forget(): void {
    this.kept = null;
  }
}
