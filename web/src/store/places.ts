/** Keeping the user's place while the picture changes. */

import { centreOf, overlap, type Point } from "../engine/boxes";
import type { Scene } from "../engine/scene";
import type { Stage } from "../engine/stage";
import { nearestCard } from "../engine/walking";
import type { Camera, Part, Place } from "./types";

/** The middle of the side by which the flow enters a part. */
export function entranceOf(scene: Scene, part: Part): Point | null {
  const box = scene.boxOfPart(part);
  return box && { ...centreOf(box), ...(scene.horizontal ? { x: box.x } : { y: box.y }) };
}

/** The node to hold on to: the selected one if it is in sight, or else the one nearest the middle. */
export function landmarkOf({ scene, selection, lens }: Stage): number | null {
  const [shown, part] = [scene.value, selection.value];
  if (!shown) return null;
  const box = part && shown.boxOfPart(part);
  if (part && "node" in part && part.node !== null && box && overlap(box, lens.view)) return part.node;
  const card = nearestCard(shown, lens.view, (each) => shown.members(each).length > 0);
  return card < 0 ? null : shown.members(card)[0];
}

export function placeOf(stage: Stage): Place | undefined {
  const node = landmarkOf(stage);
  const origin = node !== null && stage.scene.value && entranceOf(stage.scene.value, { kind: "node", node });
  const { x, y, scale } = stage.lens.camera.value;
  return origin ? { node, x: x - origin.x, y: y - origin.y, scale } : undefined;
}

export function cameraAt(scene: Scene, { node, x, y, scale }: Place): Camera | null {
  const origin = entranceOf(scene, { kind: "node", node });
  return origin && { x: origin.x + x, y: origin.y + y, scale };
}
