export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Point {
  x: number;
  y: number;
}

export const clamp = (value: number, least: number, most: number) => Math.max(least, Math.min(most, value));

export function centreOf(box: Box): Point {
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

export function grown(box: Box, margin: number): Box {
  return {
    x: box.x - margin,
    y: box.y - margin,
    width: box.width + 2 * margin,
    height: box.height + 2 * margin,
  };
}

export function around(point: Point, margin: number): Box {
  return grown({ x: point.x, y: point.y, width: 0, height: 0 }, margin);
}

export function union(a: Box, b: Box): Box {
  const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
  const [right, bottom] = [Math.max(a.x + a.width, b.x + b.width), Math.max(a.y + a.height, b.y + b.height)];
  return { x, y, width: right - x, height: bottom - y };
}

export function overlap(a: Box, b: Box): boolean {
  return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
}

const BLOCK = 64;

/**
 * A spatial index of rectangles, which are culled in blocks. Neighbours in a graph's order are neighbours in the
 * picture, so this culls as well as a tree would, and costs almost nothing to build.
 */
export class Boxes {
  private readonly sides: Float64Array;
  private readonly blocks: Float64Array;

  constructor(readonly count: number) {
    this.sides = new Float64Array(4 * count);
    this.blocks = new Float64Array(4 * Math.ceil(count / BLOCK)).map((_, i) =>
      i & 2 ? -Infinity : Infinity,
    );
  }

  set(index: number, left: number, top: number, right: number, bottom: number): void {
    const { sides, blocks } = this;
    const at = 4 * index;
    const block = 4 * Math.floor(index / BLOCK);
    sides[at] = left;
    sides[at + 1] = top;
    sides[at + 2] = right;
    sides[at + 3] = bottom;
    if (left < blocks[block]) blocks[block] = left;
    if (top < blocks[block + 1]) blocks[block + 1] = top;
    if (right > blocks[block + 2]) blocks[block + 2] = right;
    if (bottom > blocks[block + 3]) blocks[block + 3] = bottom;
  }

  get(index: number): Box {
    const { sides } = this;
    const at = 4 * index;
    return {
      x: sides[at],
      y: sides[at + 1],
      width: sides[at + 2] - sides[at],
      height: sides[at + 3] - sides[at + 1],
    };
  }

  /** The rectangles that touch an area, in order. */
  search(area: Box): number[] {
    const { x, y } = area;
    const right = x + area.width;
    const bottom = y + area.height;
    const touches = (all: Float64Array, at: number) =>
      all[at + 1] <= bottom && all[at + 3] >= y && all[at] <= right && all[at + 2] >= x;
    const found: number[] = [];
    for (let first = 0; first < this.count; first += BLOCK) {
      if (!touches(this.blocks, (4 * first) / BLOCK)) continue;
      const end = Math.min(first + BLOCK, this.count);
      for (let index = first; index < end; index++) {
        if (touches(this.sides, 4 * index)) found.push(index);
      }
    }
    return found;
  }
}
