import type { Change } from "./overlay";

/** The icons of a diff, as SVG paths in a 16×16 box. Cards, the minimap and lists all use them. */
export const CHANGE_SIGNS = {
  suspect: "M8 4.25v7.5M4.9 8.65L8 11.75l3.1-3.1",
  changed: "M4.25 6.4h7.5M4.25 9.6h7.5M9.75 3.75l-3.5 8.5",
  removed: "M4.25 8h7.5",
  added: "M4.25 8h7.5M8 4.25v7.5",
  unchecked: "M5.7 6.1a2.35 2.35 0 1 1 3.4 2.15c-.7.35-1.1.65-1.1 1.2M8 12.1v.01",
  fused: "M4.75 4.5L8 8.25l3.25-3.75M8 8.25v4",
} satisfies Record<Change, string>;

export const CHANGES = Object.keys(CHANGE_SIGNS) as Change[];

export const isChange = (mark: string): mark is Change => mark in CHANGE_SIGNS;

/** Strokes a sign centred on (x, y), in the context's current colour. */
export function strokeSign(
  context: CanvasRenderingContext2D,
  change: Change,
  x: number,
  y: number,
  size: number,
) {
  context.save();
  context.translate(x - size / 2, y - size / 2);
  context.scale(size / 16, size / 16);
  context.lineWidth = 1.7;
  context.lineCap = context.lineJoin = "round";
  context.stroke(new Path2D(CHANGE_SIGNS[change]));
  context.restore();
}
