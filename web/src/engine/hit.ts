import metrics from "../../../src/netloupe/render/metrics.json";
import type { Part } from "../protocol";
import { around, grown, overlap, type Point } from "./boxes";
import type { Band, Scene, Stub } from "./scene";

/** Hit testing: finds the part under the pointer. */
export interface Hit {
  part: Part;
  band?: Band;
  stub?: Stub;
  edge?: number;
  /** Whether the pointer is on the button that folds or unfolds a group. */
  sign?: boolean;
}

const STEPS = 12;

export function hitAt(scene: Scene, point: Point, scale: number): Hit | null {
  const reach = 5 / scale;
  return (
    cardAt(scene, point, 0) ??
    stubAt(scene, point) ??
    titleAt(scene, point) ??
    (scale < 0.1 ? cardAt(scene, point, reach) : lineAt(scene, point, reach))
  );
}

function cardAt(scene: Scene, point: Point, reach: number): Hit | null {
  const [card] = scene.cardBoxes.search(around(point, reach));
  if (card === undefined) return null;
  const box = scene.cardBoxes.get(card);
  const face = scene.face(card);
  const band = reach ? undefined : face.bands.findLast((each) => box.y + each.top <= point.y);
  const sign = face.kind === "group" && band?.top === 0 && point.x > box.x + box.width - 24;
  return { part: scene.partOf(card, band), band, sign };
}

function stubAt(scene: Scene, point: Point): Hit | null {
  const spot = around(point, 1);
  const stub = scene.stubs.find(({ box }) => overlap(box, spot));
  return stub ? { part: { kind: "value", value: scene.edges.values[stub.edges[0]] }, stub } : null;
}

function titleAt(scene: Scene, point: Point): Hit | null {
  const spot = around(point, 0);
  const frame = scene.frames.findLast(({ title }) => overlap(grown(title, 2), spot));
  return frame
    ? { part: { kind: "group", group: frame.group }, sign: point.x < frame.title.x + metrics.title_sign }
    : null;
}

function lineAt(scene: Scene, point: Point, reach: number): Hit | null {
  let nearest = reach;
  let edge = -1;
  for (const route of scene.routeBoxes.search(around(point, reach))) {
    const distance = distanceToRoute(scene, route, point, reach);
    if (distance < nearest) [nearest, edge] = [distance, scene.edgesOfRoute(route)[0]];
  }
  if (edge < 0) {
    const [label] = scene.labelBoxes.search(around(point, 0));
    edge = scene.edgesOfValue(scene.labels.values[label] ?? -1)[0] ?? -1;
  }
  return edge < 0 ? null : { part: { kind: "value", value: scene.edges.values[edge] }, edge };
}

function distanceToRoute(scene: Scene, route: number, point: Point, reach: number): number {
  const { starts, ends, xs, ys } = scene.routes;
  const [across, along, spot] = scene.horizontal ? [ys, xs, { x: point.y, y: point.x }] : [xs, ys, point];
  let least = Infinity;
  for (let i = starts[route] + 1; i < ends[route]; i++) {
    if (
      Math.max(along[i - 1], along[i]) < spot.y - reach ||
      Math.min(along[i - 1], along[i]) > spot.y + reach
    )
      continue;
    let from = { x: across[i - 1], y: along[i - 1] };
    for (let step = 1; step <= STEPS; step++) {
      // The curve between two points, as fractions of the way across and along.
      const t = step / STEPS;
      const to = {
        x: across[i - 1] + (across[i] - across[i - 1]) * t * t * (3 - 2 * t),
        y: along[i - 1] + (along[i] - along[i - 1]) * t * (1.5 - 1.5 * t + t * t),
      };
      least = Math.min(least, distanceToLine(spot, from, to));
      from = to;
    }
  }
  return least;
}

function distanceToLine(point: Point, from: Point, to: Point): number {
  const dx = to.x - from.x;
  const dy = to.y - from.y;
  const t = Math.max(
    0,
    Math.min(1, ((point.x - from.x) * dx + (point.y - from.y) * dy) / (dx * dx + dy * dy || 1)),
  );
  return Math.hypot(point.x - from.x - t * dx, point.y - from.y - t * dy);
}
