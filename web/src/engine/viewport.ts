import { type ReadonlySignal, signal } from "@preact/signals";
import { type Box, centreOf, clamp, grown, type Point } from "./boxes";
import type { Scene } from "./scene";

/** The scene's point at the centre of the canvas, and the scale in CSS pixels for each unit of the scene. */
export interface Camera {
  x: number;
  y: number;
  scale: number;
}

const LARGEST_SCALE = 4;
const READABLE_SCALE = 0.7;
const MARGIN = 36;
const GLIDE_MS = 220;

/** Clamps the centre of a view of size `room` on one axis, so that it wastes no space beside a graph of `length`. */
const inside = (middle: number, room: number, length: number) =>
  length + 2 * MARGIN < room ? length / 2 : clamp(middle, room / 2 - MARGIN, length - room / 2 + MARGIN);

/** The camera and every way to move it. Points called `spot` are in CSS pixels of the canvas. */
export class Viewport {
  readonly camera = signal<Camera>({ x: 0, y: 0, scale: 1 });
  readonly size = signal({ width: 0, height: 0 });
  private glide: { frame: number; goal: Camera } | null = null;

  constructor(private readonly scene: ReadonlySignal<Scene | null>) {}

  /** The visible part of the scene. */
  get view(): Box {
    const { x, y, scale } = this.camera.value;
    const width = this.size.value.width / scale;
    const height = this.size.value.height / scale;
    return { x: x - width / 2, y: y - height / 2, width, height };
  }

  /** Whether a plain wheel should scroll sideways, because the graph is horizontal and its height fits. */
  get scrollsSideways(): boolean {
    const scene = this.scene.value;
    return !!scene?.horizontal && scene.bounds.height <= this.view.height;
  }

  pointAt(spot: Point): Point {
    const { view } = this;
    const { scale } = this.camera.value;
    return { x: view.x + spot.x / scale, y: view.y + spot.y / scale };
  }

  private scaleToFit(box: Box): number {
    const { width, height } = this.size.value;
    return Math.min(
      Math.max(width - 2 * MARGIN, MARGIN) / box.width,
      Math.max(height - 2 * MARGIN, MARGIN) / box.height,
    );
  }

  private allowedScale(scale: number): number {
    const bounds = this.scene.value?.bounds;
    return clamp(scale, bounds ? Math.min(0.25, 0.9 * this.scaleToFit(bounds)) : 1, LARGEST_SCALE);
  }

  /** The nearest camera that keeps some of the graph in view. */
  private allowed(camera: Camera): Camera {
    const bounds = this.scene.value?.bounds;
    if (!bounds) return camera;
    const scale = this.allowedScale(camera.scale);
    const slackX = (0.4 * this.size.value.width) / scale;
    const slackY = (0.4 * this.size.value.height) / scale;
    return {
      x: clamp(camera.x, -slackX, bounds.width + slackX),
      y: clamp(camera.y, -slackY, bounds.height + slackY),
      scale,
    };
  }

  jumpTo(camera: Camera): void {
    this.stop();
    this.camera.value = this.allowed(camera);
  }

  stop(): void {
    if (this.glide) cancelAnimationFrame(this.glide.frame);
    this.glide = null;
  }

  glideTo(camera: Camera): void {
    const from = this.camera.value;
    const goal = this.allowed(camera);
    const isFar = Math.hypot(goal.x - from.x, goal.y - from.y) * Math.min(from.scale, goal.scale) > 4000;
    if (isFar || matchMedia("(prefers-reduced-motion: reduce)").matches) {
      this.jumpTo(goal);
      return;
    }
    this.stop();
    const began = performance.now();
    const step = () => {
      const t = 1 - (1 - Math.min(1, (performance.now() - began) / GLIDE_MS)) ** 3;
      const scale = from.scale * (goal.scale / from.scale) ** t;
      // Moving in step with the view's width makes a zoom look as if it had one fixed point.
      const span = 1 / goal.scale - 1 / from.scale;
      const way = Math.abs(span * scale) < 1e-6 ? t : (1 / scale - 1 / from.scale) / span;
      this.glide = t < 1 ? { frame: requestAnimationFrame(step), goal } : null;
      this.camera.value =
        t < 1 ? { x: from.x + (goal.x - from.x) * way, y: from.y + (goal.y - from.y) * way, scale } : goal;
    };
    step();
  }

  panBy(dx: number, dy: number): void {
    const { x, y, scale } = this.camera.value;
    this.jumpTo({ x: x + dx / scale, y: y + dy / scale, scale });
  }

  zoomAt(spot: Point, factor: number): void {
    const fixed = this.pointAt(spot);
    const old = this.camera.value;
    const scale = this.allowedScale(old.scale * factor);
    const shrink = old.scale / scale;
    this.jumpTo({ x: fixed.x + (old.x - fixed.x) * shrink, y: fixed.y + (old.y - fixed.y) * shrink, scale });
  }

  zoomBy(factor: number): void {
    const camera = this.glide?.goal ?? this.camera.value;
    this.glideTo({ ...camera, scale: camera.scale * factor });
  }

  fit(): void {
    const bounds = this.scene.value?.bounds;
    if (bounds) this.glideTo({ ...centreOf(bounds), scale: Math.min(1.5, this.scaleToFit(bounds)) });
  }

  /** The initial camera: on the whole graph if that is legible, and otherwise on its input. */
  opening(scene: Scene): Camera {
    const { bounds } = scene;
    const whole = this.scaleToFit(bounds);
    if (whole >= 0.8 || scene.start < 0) return { ...centreOf(bounds), scale: Math.min(1.25, whole) };
    const card = scene.cardBoxes.get(scene.start);
    const { width, height } = this.size.value;
    const [axis, extent] = scene.horizontal ? (["y", "height"] as const) : (["x", "width"] as const);
    const firstScreen = scene.horizontal ? { ...bounds, x: card.x, width } : { ...bounds, y: card.y, height };
    let [least, most] = [Infinity, -Infinity];
    for (const each of scene.cardBoxes.search(firstScreen)) {
      const box = scene.cardBoxes.get(each);
      [least, most] = [Math.min(least, box[axis]), Math.max(most, box[axis] + box[extent])];
    }
    // Centre the cards of the first screen, as far as that keeps the input in view.
    const reach = Math.max(0, (this.size.value[extent] - card[extent]) / 2 - MARGIN);
    const middle = centreOf(card)[axis];
    const camera = { x: card.x + width / 2 - MARGIN, y: card.y + height / 2 - MARGIN, scale: 1 };
    return { ...camera, [axis]: clamp((least + most) / 2, middle - reach, middle + reach) };
  }

  /** Centres a point after the layout's direction has changed, without showing space beyond the graph's ends. */
  turn({ bounds }: Scene, point: Point | null): void {
    const { scale } = this.camera.value;
    const { width, height } = this.view;
    const { x, y } = point ?? this.camera.value;
    this.jumpTo({ x: inside(x, width, bounds.width), y: inside(y, height, bounds.height), scale });
  }

  /** Centres a box at a legible scale, unless it is already well in view. */
  show(box: Box, always = false): void {
    const old = this.camera.value.scale;
    const scale = old < READABLE_SCALE ? 1 : old;
    const { width, height } = this.size.value;
    const start = {
      ...box,
      width: Math.min(box.width, (0.8 * width) / scale),
      height: Math.min(box.height, (0.8 * height) / scale),
    };
    if (!this.scene.value?.horizontal) start.x = centreOf(box).x - start.width / 2;
    else start.y = centreOf(box).y - start.height / 2;
    const { x, y } = this.shiftToShow(start);
    if (always || x || y || scale !== old) this.glideTo({ ...centreOf(start), scale });
  }

  /** Pans just far enough to bring a box into view. */
  keepInSight(box: Box): void {
    const { x, y, scale } = this.camera.value;
    const shift = this.shiftToShow(box);
    if (shift.x || shift.y) this.glideTo({ x: x + shift.x, y: y + shift.y, scale });
  }

  private shiftToShow(box: Box): Point {
    const inner = grown(this.view, -MARGIN / 1.5 / this.camera.value.scale);
    const shift = (start: number, length: number, least: number, room: number) =>
      length > room ? 0 : Math.min(0, start - least) + Math.max(0, start + length - least - room);
    return {
      x: shift(box.x, box.width, inner.x, inner.width),
      y: shift(box.y, box.height, inner.y, inner.height),
    };
  }

  /** Follows the canvas's size. The picture keeps its top, and stays centred from side to side. */
  resize(width: number, height: number): void {
    const old = this.size.value;
    if (!width || !height || (old.width === width && old.height === height)) return;
    const lowered = (camera: Camera) => ({
      ...camera,
      y: camera.y + (height - old.height) / 2 / camera.scale,
    });
    this.size.value = { width, height };
    if (old.height && !this.glide) this.camera.value = lowered(this.camera.value);
  }
}
