/** Keeping the user's place while the picture changes. */

import { around, centreOf, overlap, type Point } from "../engine/boxes";
import type { Scene } from "../engine/scene";
import type { Stage } from "../engine/stage";
import type { Camera } from "../engine/viewport";
import { nearestCard } from "../engine/walking";
import type { Part } from "../protocol";

/** An edit may remove the layer that a place is measured from, so there are some to spare. */
const LANDMARKS = 6;

/** A camera, relative to a part, so that it means the same in another layout of the graph. */
export interface Place extends Camera {
  part: Part;
}

/** The middle of the side by which the flow enters a part. */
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

/** The selection if it is in sight, and then the layers nearest to the middle of the canvas. */
function landmarksOf(scene: Scene, { selection, viewport }: Stage): Part[] {
  const part = selection.value;
  // A frame may reach into sight from far away, and would be gone from there if it were folded.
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

  /** Ways to say where the camera is, the best first. */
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

  /** Moves the camera to the first of these places that the picture has, and returns that. */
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
