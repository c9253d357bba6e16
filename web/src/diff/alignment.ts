/** Maps one pane's view to the other's. The layouts differ, so the positions of matched cards are the guide. */

import { type Box, centreOf, clamp, type Point } from "../engine/boxes";

/** Where the same layer lies in the leading picture, and in the following one. */
export interface Anchor {
  from: Point;
  to: Point;
}

export interface Guide {
  anchors: Anchor[];
  /** The selection's anchor. While it is visible, it stays at the same position in both panes. */
  pin: Anchor | null;
  from: Box;
  to: Box;
  flow: "x" | "y";
}

const NEAR = 120;

const mix = (a: number, b: number, share: number) => a + (b - a) * clamp(share, 0, 1);

/** The mean of the anchors' shifts, weighted steeply by nearness. It is continuous, so a pan never jumps. */
function shiftAt(point: Point, { anchors, from, to }: Guide): Point {
  if (!anchors.length)
    return { x: point.x * (to.width / from.width - 1), y: point.y * (to.height / from.height - 1) };
  let [x, y, total] = [0, 0, 0];
  for (const anchor of anchors) {
    const square = (anchor.from.x - point.x) ** 2 + (anchor.from.y - point.y) ** 2 + NEAR ** 2;
    const weight = 1 / (square * square * square);
    x += weight * (anchor.to.x - anchor.from.x);
    y += weight * (anchor.to.y - anchor.from.y);
    total += weight;
  }
  return { x: x / total, y: y / total };
}

/** The centre of the other pane's view that corresponds to this view. */
export function counterpartOf(view: Box, guide: Guide): Point {
  const { pin, from, to } = guide;
  const middle = centreOf(view);
  const shift = shiftAt(middle, guide);
  // The pin's distance from the centre: 1 at the edge of the view.
  const distance = pin
    ? 2 *
      Math.max(Math.abs(pin.from.x - middle.x) / view.width, Math.abs(pin.from.y - middle.y) / view.height)
    : Infinity;
  const along = (axis: "x" | "y", extent: "width" | "height") => {
    const matched = pin ? mix(shift[axis], pin.to[axis] - pin.from[axis], 2 - distance) : shift[axis];
    const fits = (length: number, least: number) => clamp((view[extent] / length - least) / 0.1, 0, 1);
    const offCentre = middle[axis] - from[extent] / 2;
    // Along the flow, align the centres of two pictures that both fit. Across it, keep one that fits centred.
    const [centred, share] =
      axis === guide.flow
        ? [offCentre, fits(Math.max(from[extent], to[extent]), 1)]
        : [offCentre * fits(from[extent], 0.9), fits(to[extent], 0.9)];
    return mix(middle[axis] + matched, to[extent] / 2 + centred, share);
  };
  return { x: along("x", "width"), y: along("y", "height") };
}
