import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Slice, TensorChoice } from "../../protocol";
import type { Palette } from "../../theme";
import { useAnswer, useViewer } from "../chrome";
import { formatReal, placeOf } from "../format";
import { Pending } from "../widgets/controls";
import { Section } from "./blocks";
import { Pager } from "./Pager";

/** Pixels of the canvas for each cell, and between two tiles. */
const CELL = 12;
const GAP = 8;
const LARGEST_CELL_PX = 20;

function geometryOf({ tile: [tall, wide], columns, values }: Slice) {
  const gap = tall * wide > 1 ? GAP : 0;
  const [across, down] = [wide * CELL + gap, tall * CELL + gap];
  return {
    width: columns * across - gap,
    height: Math.ceil(values.length / (tall * wide) / columns) * down - gap,
    corner(cell: number): [number, number] {
      const [tile, within] = [Math.floor(cell / (tall * wide)), cell % (tall * wide)];
      return [
        (tile % columns) * across + (within % wide) * CELL,
        Math.floor(tile / columns) * down + Math.floor(within / wide) * CELL,
      ];
    },
    cellAt(x: number, y: number): number {
      const tile = Math.floor(y / down) * columns + Math.floor(x / across);
      const [row, column] = [Math.floor((y % down) / CELL), Math.floor((x % across) / CELL)];
      return tile * tall * wide + Math.min(row, tall - 1) * wide + Math.min(column, wide - 1);
    },
  };
}

const peakOf = ({ values }: Slice) =>
  values.reduce<number>((peak, value) => Math.max(peak, Math.abs(value ?? 0)), 0);

/** Blue below zero and red above, fading to the background at zero. */
const coloursOf = ({ accent, raised, marks }: Palette) => [accent, raised, marks.error];

function paint(canvas: HTMLCanvasElement, slice: Slice, palette: Palette): void {
  const { width, height, corner } = geometryOf(slice);
  Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  if (!context) return;
  const [negative, zero, positive] = coloursOf(palette);
  const peak = peakOf(slice) || 1;
  const fill = (cell: number, colour: string, strength: number) => {
    Object.assign(context, { fillStyle: colour, globalAlpha: strength });
    context.fillRect(...corner(cell), CELL, CELL);
  };
  slice.values.forEach((value, cell) => {
    fill(cell, value === null ? palette.match : zero, 1);
    if (value) fill(cell, value < 0 ? negative : positive, Math.abs(value) / peak);
  });
}

function Picture({ slice, shape }: { slice: Slice; shape: number[] }) {
  const palette = useViewer().preferences.palette.value;
  const canvas = useRef<HTMLCanvasElement>(null);
  const pointed = useSignal(-1);
  useLayoutEffect(() => {
    if (canvas.current) paint(canvas.current, slice, palette);
  }, [slice, palette]);
  const { width, cellAt } = geometryOf(slice);
  const place = (cell: number) => `[${placeOf(slice.indices[cell], shape).join(",")}]`;
  const span = `${place(0)} to ${place(slice.indices.length - 1)}`;
  const value = slice.values[pointed.value];
  const peak = formatReal(peakOf(slice));
  return (
    <figure class="nl-chart">
      <canvas
        ref={canvas}
        role="img"
        aria-label={`Heat map of ${span}`}
        style={{ maxWidth: `${(width / CELL) * LARGEST_CELL_PX}px` }}
        onPointerMove={({ offsetX, offsetY, currentTarget }) => {
          const scale = width / currentTarget.clientWidth;
          pointed.value = cellAt(offsetX * scale, offsetY * scale);
        }}
        onPointerLeave={() => (pointed.value = -1)}
      />
      <figcaption>
        <span class="nl-clip">
          {value === undefined ? span : `${place(pointed.value)} = ${value ?? "not finite"}`}
        </span>
        <span class="nl-key">
          <i style={{ background: `linear-gradient(90deg, ${coloursOf(palette).join()})` }} />±{peak}
        </span>
      </figcaption>
    </figure>
  );
}

export function HeatMap({ choice, shape }: { choice: TensorChoice; shape: number[] }) {
  const page = useSignal(0);
  const { data, error } = useAnswer("tensor-slice", { ...choice, page: page.value });
  if (!data) return <Pending error={error} />;
  const title = data.tile[0] * data.tile[1] > 1 ? "Kernels" : "Heat map";
  return (
    <Section title={title} tools={<Pager page={page} pages={data.pages} noun="slice" />}>
      <Picture slice={data} shape={shape} />
    </Section>
  );
}
