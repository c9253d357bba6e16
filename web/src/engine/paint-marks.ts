/** Paints the rings, badges and overlay numbers that lie over the cards. */

import metrics from "../../../src/netloupe/render/metrics.json";
import { around, centreOf, grown, overlap } from "./boxes";
import { type Brush, Drawn } from "./brush";
import { type Focus, mostSevere } from "./emphasis";
import type { Mark } from "./overlay";
import { FAR, radiusOf } from "./paint-cards";

const SIGNS: Record<Mark, string> = {
  info: "i",
  fused: "=",
  unchecked: "?",
  added: "+",
  removed: "−",
  changed: "≠",
  suspect: "↓",
  warning: "!",
  error: "×",
};
const TAG_SIZE = 9.5;

function ring(brush: Brush, card: number, colour: string, gap: number, width: number, drawn?: Drawn): void {
  const { scene, scale } = brush;
  const box = scene.cardBoxes.get(card);
  if (!overlap(grown(box, 8 / scale), brush.view)) return;
  if (box.width * scale < 10) {
    const centre = centreOf(box);
    if (drawn && !drawn.isNew((centre.x * scale) / 3, (centre.y * scale) / 3, 0, 0)) return;
    brush.outline(around(centre, 4 / scale), 4 / scale);
    brush.fill(colour);
  } else {
    brush.outline(grown(box, gap), radiusOf(scene.face(card)) + gap);
    brush.stroke(colour, Math.max(width, 1.5 / scale));
  }
}

function badge(brush: Brush, card: number, mark: Mark): void {
  const { x: left, y, width } = brush.scene.cardBoxes.get(card);
  const x = left + width;
  const box = around({ x, y }, 7.5);
  if (!overlap(box, brush.view)) return;
  brush.outline(box, mark === "warning" ? 3 : 7.5);
  brush.fill(brush.palette.marks[mark]);
  brush.stroke(brush.palette.background, 1.5);
  brush.text(SIGNS[mark], x, y, 11, true, brush.palette.background, "center");
}

function paintTags(brush: Brush): void {
  const { scene, palette, context } = brush;
  const { heat } = brush.emphasis;
  if (!heat || brush.legibility(TAG_SIZE) < 1) return;
  for (const card of scene.cardBoxes.search(grown(brush.view, 24))) {
    if (Number.isNaN(heat.numbers[card])) continue;
    const text = heat.format(heat.numbers[card]);
    const box = scene.cardBoxes.get(card);
    const width = text.length * 0.62 * TAG_SIZE + 9;
    // The tag goes on the left, since the incoming edge's shape label is on the right. In a horizontal layout, a
    // frame's title lies just above its first card, so the tag goes below.
    const tag = {
      x: Math.min(box.x - 8, box.x + box.width / 2 - 6 - width),
      y: scene.horizontal ? box.y + box.height - 3 : box.y - 11,
      width,
      height: 14,
    };
    context.globalAlpha = 1;
    brush.outline(tag, 7);
    brush.fill(palette.text);
    brush.text(text, tag.x + width / 2, tag.y + 7, TAG_SIZE, true, palette.background, "center", width - 4);
  }
}

/** Outlines the folded groups that are identical to the selected or hovered one. */
function paintCopies(brush: Brush, focus: Focus | null): void {
  const { scene, context } = brush;
  const copySet = focus?.part.kind === "group" ? scene.copySets[focus.part.group] : undefined;
  if (copySet === undefined) return;
  context.setLineDash([4, 3]);
  for (const [group, card] of scene.groupCards) {
    if (scene.copySets[group] === copySet && card !== focus?.card)
      ring(brush, card, brush.palette.accent, metrics.group_offset + 1, 1);
  }
  context.setLineDash([]);
}

export function paintMarks(brush: Brush): void {
  const { palette } = brush;
  const { matches, marks, tallies, related, selected, hovered } = brush.emphasis;
  const matched = new Drawn();
  for (const card of matches) ring(brush, card, palette.match, 3, 4, matched);
  const marked = new Drawn();
  for (const [card, mark] of marks) {
    if (mark !== "info") ring(brush, card, palette.marks[mark], 1, 2, marked);
  }
  for (const [card, tally] of tallies) {
    const change = mostSevere(tally);
    brush.context.setLineDash(change === "unchecked" ? [5, 3] : []);
    if (change !== "fused") ring(brush, card, palette.marks[change], 1, 2, marked);
  }
  brush.context.setLineDash([]);
  for (const card of related) ring(brush, card, palette.accent, 2.5, 2);
  paintCopies(brush, hovered ?? selected);
  if (hovered && hovered.card >= 0) ring(brush, hovered.card, palette.muted, 1.5, 1.2);
  if (selected && selected.card >= 0) ring(brush, selected.card, palette.accent, 2.5, 2);
  if (brush.scale < 2 * FAR) return;
  for (const [card, mark] of marks) badge(brush, card, mark);
  paintTags(brush);
}
