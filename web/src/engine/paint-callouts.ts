import metrics from "../../../src/netloupe/render/metrics.json";
import { type Box, overlap } from "./boxes";
import { type Brush, FAMILY } from "./brush";
import type { Frame } from "./scene";

const SIZE = 11;
const LINE = 16;
const GAP = 7;
const MAX_CALLOUTS = 300;

/** Labels groups beside the graph, like regions on a map, when the view is too far out to read their titles. */
export function paintCallouts(brush: Brush, frames: Frame[], taken: Box[]): void {
  const { scene, scale, context, palette } = brush;
  if (brush.legibility(metrics.title_size) > 0.3) return;
  const folded = [...scene.groupCards.values()].map((card) => ({
    box: scene.cardBoxes.get(card),
    text: scene.face(card).bands[0].left,
  }));
  const isLarge = (box: Box) => (scene.horizontal ? box.width : box.height) * scale >= 5;
  const named = [...frames, ...folded].filter(({ box }) => isLarge(box) && overlap(box, brush.view));
  const isFree = (place: Box) =>
    !taken.some((each) => overlap(each, place)) &&
    !scene.cardBoxes.search(place).length &&
    !scene.routeBoxes.search(place).length;
  context.save();
  // In CSS pixels, since a font too large for the scene's units would not be drawn.
  context.scale(1 / scale, 1 / scale);
  context.font = `400 ${SIZE}px ${FAMILY}`;
  context.textAlign = "left";
  context.fillStyle = palette.muted;
  for (const { box, text } of named.slice(0, MAX_CALLOUTS)) {
    const width = context.measureText(text).width / scale;
    const [height, gap] = [LINE / scale, GAP / scale];
    const corners = scene.horizontal
      ? [
          [box.x, box.y - gap - height],
          [box.x, box.y + box.height + gap],
          [box.x, -gap - height],
        ]
      : [
          [box.x + box.width + gap, box.y],
          [box.x - gap - width, box.y],
          [scene.bounds.width + gap, box.y],
        ];
    const place = corners.map(([x, y]) => ({ x, y, width, height })).find(isFree);
    if (!place) continue;
    taken.push(place);
    context.fillText(text, (place.x - brush.view.x) * scale, (place.y - brush.view.y) * scale + SIZE);
  }
  context.restore();
}
