import { type Box, grown } from "./boxes";
import { type Brush, Drawn, FAMILY } from "./brush";
import { bySeverity } from "./emphasis";
import { CHANGES, strokeSign } from "./signs";

const HEIGHT = 16;
const SMALLEST = 0.8;

/**
 * Paints a sign and a count on each card's corner for each kind of change in it. They stay legible when zoomed out.
 * Returns the boxes that they cover.
 */
export function paintTallies(brush: Brush): Box[] {
  const { scene, scale, view, context, palette } = brush;
  const { tallies } = brush.emphasis;
  const taken: Box[] = [];
  if (!tallies.size) return taken;
  const zoom = Math.max(SMALLEST, scale);
  const isFar = scale < SMALLEST / 2;
  const drawn = new Drawn();
  context.save();
  context.globalAlpha = 1;
  context.scale(zoom / scale, zoom / scale);
  context.font = `600 10.5px ${FAMILY}`;
  context.textAlign = "left";
  for (const [card, tally] of bySeverity(tallies, scene.cardBoxes.search(grown(view, HEIGHT / scale)))) {
    const box = scene.cardBoxes.get(card);
    const isGroup = scene.face(card).kind === "group";
    const y = ((box.y + (isFar ? box.height / 2 : 0) - view.y) * scale) / zoom - (isGroup && !isFar ? 3 : 0);
    let x = ((box.x + box.width - view.x) * scale) / zoom + (isFar ? 5 : -HEIGHT / 2);
    const pills = CHANGES.filter((change) => tally[change] && !(isFar && change === "fused")).map(
      (change) => {
        const text = isGroup || tally[change] !== 1 ? String(tally[change]) : "";
        return { change, text, width: HEIGHT + (text ? context.measureText(text).width + 4 : 0) };
      },
    );
    if (!pills.length || (isFar && !drawn.isNew(x / HEIGHT, y / HEIGHT, CHANGES.indexOf(pills[0].change), 0)))
      continue;
    // A group's signs extend to the left. A layer's card may be too narrow for two signs and a tag, so its signs extend
    // to the right.
    if (isGroup && !isFar) x -= pills.reduce((sum, { width }) => sum + width + 2, 0) - HEIGHT - 2;
    for (const { change, text, width } of pills) {
      context.beginPath();
      context.roundRect(x, y - HEIGHT / 2, width, HEIGHT, HEIGHT / 2);
      brush.stroke(palette.background, 2);
      brush.fill(palette.marks[change]);
      strokeSign(context, change, x + HEIGHT / 2, y, HEIGHT);
      context.fillStyle = palette.background;
      context.fillText(text, x + HEIGHT - 1.5, y + 3.8);
      const unit = zoom / scale;
      taken.push({
        x: view.x + x * unit,
        y: view.y + (y - HEIGHT / 4) * unit,
        width: width * unit,
        height: (HEIGHT / 2) * unit,
      });
      x += width + 2;
    }
  }
  context.restore();
  return taken;
}
