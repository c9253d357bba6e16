import type { Point } from "./boxes";
import type { Viewport } from "./viewport";

export interface Pointing {
  wheelZooms(): boolean;
  /** Reports the pointer's position, or null when it has left the canvas or is moving the picture. */
  point(spot: Point | null): void;
  click(spot: Point): void;
  doubleClick(spot: Point): void;
}

const DRAG_THRESHOLD = 4;
const PIXELS_FOR_DELTA_MODE = [1, 32, 600];

export function spotOf(canvas: HTMLElement, event: { clientX: number; clientY: number }): Point {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/** Turns drags, wheels and pinches into camera moves, until `signal` aborts. */
export function listenToGestures(
  canvas: HTMLCanvasElement,
  viewport: Viewport,
  pointing: Pointing,
  signal: AbortSignal,
): void {
  const pressed = new Map<number, Point>();
  let dragging = false;
  const on = <K extends keyof HTMLElementEventMap>(
    name: K,
    handle: (event: HTMLElementEventMap[K], spot: Point) => void,
  ) =>
    canvas.addEventListener(name, (event) => handle(event, spotOf(canvas, event as MouseEvent)), {
      signal,
      passive: false,
    });

  on("pointerdown", (event, spot) => {
    if (event.button > 1) return;
    dragging = pressed.size > 0;
    pressed.set(event.pointerId, spot);
    canvas.setPointerCapture(event.pointerId);
  });

  on("pointermove", (event, spot) => {
    const last = pressed.get(event.pointerId);
    if (!last) return pointing.point(spot);
    if (!dragging && Math.hypot(spot.x - last.x, spot.y - last.y) < DRAG_THRESHOLD) return;
    dragging = true;
    canvas.classList.add("nl-dragging");
    pointing.point(null);
    pressed.set(event.pointerId, spot);
    viewport.panBy((last.x - spot.x) / pressed.size, (last.y - spot.y) / pressed.size);
    const other = [...pressed.values()].find((each) => each !== spot);
    if (!other) return;
    const reach = (from: Point) => Math.max(1, Math.hypot(from.x - other.x, from.y - other.y));
    viewport.zoomAt({ x: (spot.x + other.x) / 2, y: (spot.y + other.y) / 2 }, reach(spot) / reach(last));
  });

  for (const name of ["pointerup", "pointercancel"] as const) {
    on(name, (event) => {
      pressed.delete(event.pointerId);
      canvas.classList.remove("nl-dragging");
    });
  }
  on("pointerleave", () => pointing.point(null));
  on("click", (event, spot) => dragging || event.detail > 1 || pointing.click(spot));
  on("dblclick", (_, spot) => pointing.doubleClick(spot));

  on("wheel", (event, spot) => {
    event.preventDefault();
    pointing.point(null);
    const unit = PIXELS_FOR_DELTA_MODE[event.deltaMode];
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey || (pointing.wheelZooms() && !event.shiftKey)) {
      // A pinch on a touchpad comes as many small steps, a mouse wheel as a few large ones.
      viewport.zoomAt(spot, 2 ** Math.max(-0.35, Math.min(0.35, -dy * (event.ctrlKey ? 0.02 : 0.004))));
    } else if (!dx && (event.shiftKey || viewport.scrollsSideways)) viewport.panBy(dy, 0);
    else viewport.panBy(dx, dy);
  });
}
