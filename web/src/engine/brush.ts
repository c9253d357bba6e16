import metrics from "../../../src/netloupe/render/metrics.json";
import type { Palette } from "../theme";
import type { Box } from "./boxes";
import type { Emphasis } from "./emphasis";
import type { Scene } from "./scene";

export const FAMILY = '"Netloupe Sans", system-ui, sans-serif';
/** The opacity of everything outside a trace. */
export const DIMMED = 0.2;

/**
 * The drawing state of one animation frame. Positions are made relative to `view` before they reach the canvas, whose
 * single-precision numbers can't tell pixels apart at the far end of a long graph.
 */
export class Brush {
  private font = "";

  constructor(
    readonly context: CanvasRenderingContext2D,
    readonly scene: Scene,
    readonly palette: Palette,
    readonly emphasis: Emphasis,
    /** The visible part of the scene. */
    readonly view: Box,
    readonly scale: number,
    /** The size of a device pixel in the scene. */
    readonly pixel: number,
  ) {}

  /** The opacity for text of this size, which fades out as it gets too small to read. */
  legibility(size: number): number {
    return Math.max(0, Math.min(1, (size * this.scale - 3.4) / 1.6));
  }

  /** Draws one line of text, centred vertically on `y`. It is squeezed into `room` if a fallback font is wider. */
  text(
    text: string,
    x: number,
    y: number,
    size: number,
    bold: boolean,
    colour: string,
    align: CanvasTextAlign,
    room?: number,
  ): void {
    const { context } = this;
    const font = `${bold ? 600 : 400} ${size}px ${FAMILY}`;
    if (font !== this.font) context.font = this.font = font;
    context.fillStyle = colour;
    context.textAlign = align;
    context.fillText(text, x - this.view.x, y + size * metrics.baseline - this.view.y, room);
  }

  /** Starts the path of a rounded rectangle, clipped well outside the view. */
  outline(box: Box, radius: number | number[]): void {
    const { view } = this;
    const margin = 64 + 16 * this.pixel;
    const left = Math.max(box.x - view.x, -margin);
    const top = Math.max(box.y - view.y, -margin);
    const right = Math.min(box.x + box.width - view.x, view.width + margin);
    const bottom = Math.min(box.y + box.height - view.y, view.height + margin);
    this.context.beginPath();
    if (right > left && bottom > top) this.context.roundRect(left, top, right - left, bottom - top, radius);
  }

  fill(colour: string): void {
    this.context.fillStyle = colour;
    this.context.fill();
  }

  stroke(colour: string, width: number): void {
    this.context.strokeStyle = colour;
    this.context.lineWidth = width;
    this.context.stroke();
  }
}

/** Remembers shapes by their pixel positions, so that thousands of coinciding shapes are drawn only once. */
export class Drawn {
  private readonly hashes = new Int32Array(1 << 14);

  isNew(a: number, b: number, c: number, d: number): boolean {
    let hash = Math.imul(a + 0x3779, 0x9e3779b1);
    hash = Math.imul(hash ^ (hash >>> 15) ^ b, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13) ^ c, 0xc2b2ae35);
    hash = Math.imul(hash ^ (hash >>> 16) ^ d, 0x27d4eb2f) | 1;
    if (this.hashes[hash >>> 18] === hash) return false;
    this.hashes[hash >>> 18] = hash;
    return true;
  }
}
