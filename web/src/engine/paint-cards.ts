import metrics from "../../../src/netloupe/render/metrics.json";
import { type Box, grown } from "./boxes";
import { type Brush, DIMMED, Drawn } from "./brush";
import { bandShade, cardColour, heatShade, type Shade } from "./colours";
import type { Focus } from "./emphasis";
import type { Band, Face } from "./scene";

/** Below this zoom scale, a card is drawn as one patch of colour. */
export const FAR = 0.22;

export function radiusOf(face: Face): number {
  return face.kind === "input" || face.kind === "output" ? face.bands[0].height / 2 : metrics.radius;
}

export function paintCards(brush: Brush): void {
  const { traced } = brush.emphasis;
  const cards = brush.scene.cardBoxes.search(grown(brush.view, 8));
  const drawn = new Drawn();
  for (const card of cards) {
    const opacity = traced && !traced.cards[card] ? DIMMED : 1;
    if (brush.scale < FAR) paintPatch(brush, card, opacity, drawn);
    else paintCard(brush, card, opacity);
  }
  brush.context.globalAlpha = 1;
}

function paintPatch(brush: Brush, card: number, opacity: number, drawn: Drawn): void {
  const { scene, view, pixel, context } = brush;
  const face = scene.face(card);
  // At any zoom, keep the graph wide enough to show its colours.
  const across = 6 / brush.scale;
  const width = Math.max(face.width, scene.horizontal ? pixel : across);
  const height = Math.max(face.height, scene.horizontal ? across : pixel);
  const x = scene.cards.xs[card] + (face.width - width) / 2 - view.x;
  const y = scene.cards.ys[card] + (face.height - height) / 2 - view.y;
  if (!drawn.isNew(x / pixel, y / pixel, width / pixel, height / pixel)) return;
  context.globalAlpha = opacity;
  context.fillStyle = cardColour(scene, brush.palette, brush.emphasis.heat, card);
  context.fillRect(x, y, width, height);
}

function paintCard(brush: Brush, card: number, cardOpacity: number): void {
  const { scene, palette, context } = brush;
  const { heat, traced, selected, hovered } = brush.emphasis;
  const face = scene.face(card);
  const box = scene.cardBoxes.get(card);
  const radius = radiusOf(face);
  const heated = heat && heatShade(palette, heat, card);
  const plate = (plateBox: Box) => {
    brush.outline(grown(plateBox, -0.5), radius);
    brush.fill(palette.card);
    brush.stroke(palette.card_border, 1);
  };
  let opacity = cardOpacity;
  context.globalAlpha = opacity;
  if (face.kind === "group")
    plate({ ...box, x: box.x + metrics.group_offset, y: box.y + metrics.group_offset });
  if (face.bands.some((band) => !band.fill)) plate(box);
  for (const [index, band] of face.bands.entries()) {
    // A trace may reach only some of the layers that are stacked in a card.
    if (traced && band.fill && face.kind === "layer")
      opacity = traced.nodes[scene.members(card)[band.member]] ? 1 : DIMMED;
    const strip = { ...box, y: box.y + band.top, height: band.height };
    const top = index === 0 ? radius : 0;
    const bottom = index === face.bands.length - 1 ? radius : 0;
    const shade = band.fill ? (heated ?? bandShade(palette, band.fill)) : null;
    const lit =
      face.bands.length > 1 && (isOn(brush, selected, card, band) || isOn(brush, hovered, card, band));
    context.globalAlpha = opacity;
    if (shade || lit) brush.outline(strip, [top, top, bottom, bottom]);
    if (shade) brush.fill(shade.fill);
    if (band.fill === "terminal") brush.stroke(palette.edge, face.kind === "output" ? 1.6 : 0.8);
    if (lit) {
      context.globalAlpha = opacity * 0.2;
      brush.fill(shade ? palette.header_text : palette.accent);
    }
    if (shade && index > 0 && face.bands[index - 1].fill) {
      context.globalAlpha = opacity * 0.4;
      brush.outline({ ...strip, height: 0.75 }, 0);
      brush.fill(palette.card);
    }
    writeBand(brush, band, strip, shade, opacity);
  }
}

/** Whether a band shows the selected or hovered part itself, on a card that shows several parts. */
function isOn({ scene }: Brush, focus: Focus | null, card: number, band: Band): boolean {
  if (focus?.card !== card) return false;
  const { part } = focus;
  const node = scene.members(card)[band.member];
  if (part.kind === "tensor") return band.role === "tensor" && band.slot === part.slot && node === part.node;
  return part.kind === "node" && band.role === "node" && band.member > 0 && node === part.node;
}

function writeBand(brush: Brush, band: Band, strip: Box, shade: Shade | null, opacity: number): void {
  const { palette, context } = brush;
  const isTitle = band.top === 0;
  const size = isTitle ? metrics.header_size : metrics.row_size;
  context.globalAlpha = opacity * brush.legibility(shade ? size : size - 2);
  if (!context.globalAlpha) return;
  const y = strip.y + strip.height / 2;
  const room = strip.width - 2 * metrics.padding + 1;
  const left = strip.x + metrics.padding;
  if (shade && !band.right) {
    brush.text(band.left, strip.x + strip.width / 2, y, size, true, shade.ink, "center", room);
    return;
  }
  const link = band.role === "graph" ? palette.accent : null;
  if (band.left)
    brush.text(band.left, left, y, size, !!shade, shade?.ink ?? link ?? palette.muted, "left", room);
  if (band.right)
    brush.text(
      band.right,
      left + room - 1,
      y,
      size,
      !!shade,
      shade?.ink ?? link ?? palette.text,
      "right",
      room,
    );
}
