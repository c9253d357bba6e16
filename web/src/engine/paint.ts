import metrics from "../../../src/netloupe/render/metrics.json";
import type { Palette } from "../theme";
import { type Box, overlap } from "./boxes";
import { Brush } from "./brush";
import type { Emphasis, Focus } from "./emphasis";
import { paintCallouts } from "./paint-callouts";
import { paintCards } from "./paint-cards";
import { paintEdges, paintLabels, paintStubs } from "./paint-edges";
import { paintMarks } from "./paint-marks";
import { paintTallies } from "./paint-tallies";
import type { Frame, Scene } from "./scene";

/** Sizes a canvas to one pixel for each device pixel, and returns the device pixel ratio. */
export function matchDevicePixels(canvas: HTMLCanvasElement, width: number, height: number): number {
  const density = canvas.ownerDocument.defaultView?.devicePixelRatio || 1;
  if (canvas.width !== Math.round(width * density)) canvas.width = Math.round(width * density);
  if (canvas.height !== Math.round(height * density)) canvas.height = Math.round(height * density);
  return density;
}

export function paint(
  canvas: HTMLCanvasElement,
  scene: Scene | null,
  palette: Palette,
  emphasis: Emphasis | null,
  view: Box,
  scale: number,
): void {
  const zoom = scale * matchDevicePixels(canvas, view.width * scale, view.height * scale);
  // Not `alpha: false`: without a GPU, Chromium takes three times as long to show an opaque canvas.
  const context = canvas.getContext("2d");
  if (!context) return;
  context.resetTransform();
  context.fillStyle = palette.background;
  context.fillRect(0, 0, canvas.width, canvas.height);
  if (!scene || !emphasis) return;
  context.scale(zoom, zoom);
  // Whole-pixel steps keep lines and letters from shimmering in a pan.
  const snapped = { ...view, x: Math.round(view.x * zoom) / zoom, y: Math.round(view.y * zoom) / zoom };
  const brush = new Brush(context, scene, palette, emphasis, snapped, scale, 1 / zoom);
  const frames = scene.frames.filter(
    ({ box }) => Math.min(box.width, box.height) * scale > 4 && overlap(box, view),
  );
  for (const frame of frames) paintFrame(brush, frame);
  paintEdges(brush);
  paintLabels(brush);
  paintStubs(brush);
  paintCards(brush);
  paintMarks(brush);
  for (const frame of frames) paintTitle(brush, frame);
  paintCallouts(brush, frames, paintTallies(brush));
}

function paintFrame(brush: Brush, frame: Frame): void {
  const { palette, context } = brush;
  const isOn = (focus: Focus | null) => focus?.part.kind === "group" && focus.part.group === frame.group;
  brush.outline(frame.box, metrics.frame_radius);
  // Translucent, so that each level of nesting is a shade deeper.
  context.globalAlpha = 0.6;
  brush.fill(palette.frame);
  context.globalAlpha = 1;
  if (isOn(brush.emphasis.selected)) brush.stroke(palette.accent, Math.max(2, brush.pixel));
  else
    brush.stroke(
      isOn(brush.emphasis.hovered) ? palette.muted : palette.frame_border,
      Math.max(1, brush.pixel),
    );
}

function paintTitle(brush: Brush, { title, text, note }: Frame): void {
  const { palette, context } = brush;
  const size = metrics.title_size;
  const y = title.y + title.height / 2;
  context.globalAlpha = brush.legibility(size);
  if (context.globalAlpha && overlap(title, brush.view)) {
    brush.outline({ x: title.x, y: y - 6.5, width: 13, height: 13 }, 3.5);
    brush.fill(palette.card);
    brush.stroke(palette.card_border, 1);
    brush.text("−", title.x + 6.5, y - 0.5, size, true, palette.muted, "center");
    brush.text(text, title.x + metrics.title_sign, y, size, true, palette.text, "left", title.width);
    brush.text(note, title.x + title.width, y, metrics.row_size, false, palette.muted, "right");
  }
  context.globalAlpha = 1;
}
