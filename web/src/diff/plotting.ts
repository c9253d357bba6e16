/** The geometry of the plot of signal-to-noise ratios by depth. Lengths are in CSS pixels. */

import { clamp, type Point } from "../engine/boxes";

/** The margins around the plotted area. */
export const MARGIN = { left: 52, right: 14, top: 10, bottom: 10 };
/** The distance of an infinite ratio from the finite ones. */
const BAND = 18;
const MIN_TICK_GAP = 16;
const TICK_STEPS = [5, 10, 20, 40, 50, 100, 200, 500, 1000, 2000, 5000];

/** The ratio of each layer, in order of depth; null where it was not measured. */
export type Series = (number | null)[];

export interface Plotted extends Point {
  place: number;
}

export class Axes {
  /** The ratios that have a grid line. Each infinity that occurs has one, beyond the finite ones. */
  readonly ticks: number[] = [];
  private readonly low: number;
  private readonly high: number;
  private readonly top: number;
  private readonly bottom: number;
  private readonly count: number;

  constructor(
    series: Series[],
    cleanSnr: number,
    private readonly width: number,
    private readonly height: number,
  ) {
    const ratios = series.flat().filter((ratio) => ratio !== null);
    const finite = ratios.filter(Number.isFinite);
    const [isExact, isLost] = [Infinity, -Infinity].map((ratio) => ratios.includes(ratio));
    this.count = series[0].length;
    this.top = MARGIN.top + (isExact ? BAND : 0);
    this.bottom = height - MARGIN.bottom - (isLost ? BAND : 0);
    // Always cover 0 dB, where noise equals signal, up to a clean ratio, so that small variations look small.
    this.low = 10 * Math.floor(finite.reduce((a, b) => Math.min(a, b), 0) / 10);
    this.high = 10 * Math.ceil(finite.reduce((a, b) => Math.max(a, b), cleanSnr) / 10);
    const span = this.high - this.low;
    const step = TICK_STEPS.find((each) => (each / span) * (this.bottom - this.top) >= MIN_TICK_GAP) ?? span;
    for (let tick = Math.ceil(this.low / step) * step; tick <= this.high; tick += step) this.ticks.push(tick);
    if (isExact) this.ticks.push(Infinity);
    if (isLost) this.ticks.push(-Infinity);
  }

  x(place: number): number {
    return MARGIN.left + ((place + 0.5) / this.count) * (this.width - MARGIN.left - MARGIN.right);
  }

  y(ratio: number): number {
    const share = (ratio - this.low) / (this.high - this.low);
    return clamp(this.bottom - share * (this.bottom - this.top), MARGIN.top, this.height - MARGIN.bottom);
  }

  placeAt(x: number): number {
    const share = (x - MARGIN.left) / (this.width - MARGIN.left - MARGIN.right);
    return clamp(Math.floor(share * this.count), 0, this.count - 1);
  }

  /** The measured points. Only the worst in each `gap` pixels is kept, so one bad layer among thousands shows. */
  points(series: Series, gap: number): Plotted[] {
    const columns = new Map<number, Plotted>();
    for (const [place, ratio] of series.entries()) {
      if (ratio === null) continue;
      const point = { place, x: this.x(place), y: this.y(ratio) };
      const column = Math.floor(point.x / gap);
      if (point.y > (columns.get(column)?.y ?? -Infinity)) columns.set(column, point);
    }
    return [...columns.values()];
  }
}

/** An SVG path through the points of a series, with a gap wherever nothing was measured between two. */
export function lineThrough(points: Plotted[], series: Series, gap: number): string {
  const isJoined = (a: Plotted, b: Plotted) =>
    b.x - a.x <= 2 * gap || !series.slice(a.place, b.place).includes(null);
  return points
    .map((point, at) => `${at && isJoined(points[at - 1], point) ? "L" : "M"}${point.x} ${point.y}h0`)
    .join("");
}

/** An SVG path of zero-length segments, which round line caps turn into dots. */
export const dotsAt = (points: Point[]) => points.map(({ x, y }) => `M${x} ${y}h0`).join("");

/** The nearest point within `reach` of a spot, if any. Among thousands, x alone is too coarse to pick one. */
export function pointNear(points: Plotted[], spot: Point, reach: number): Plotted | undefined {
  const distance = ({ x, y }: Point) => Math.hypot(x - spot.x, y - spot.y);
  return points.filter((point) => distance(point) <= reach).sort((a, b) => distance(a) - distance(b))[0];
}
