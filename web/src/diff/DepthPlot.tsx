/** The plot under the panes of each layer's two signal-to-noise ratios, with the legend of the graphs' colours. */

import { useSignal } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { clamp } from "../engine/boxes";
import { CHANGE_SIGNS } from "../engine/signs";
import type { Row, RunOverview } from "../protocol";
import { Ramp } from "../ui/floating/Legend";
import { Segments } from "../ui/widgets/controls";
import type { Pair } from "./pair";
import { Axes, dotsAt, lineThrough, MARGIN, pointNear } from "./plotting";
import { MEASURES, ratioOf } from "./sides";
import { formatDecibels, titleOf } from "./words";

const POINT_GAP = 2;
const SIGN = 14;
const REACH = 10;

function figuresOf(row: Row): string {
  const ratios = MEASURES.map((measure) => `${measure} ${formatDecibels(ratioOf(row, measure))}`);
  return [...ratios, ...(row.ratios?.isSuspect ? ["loses accuracy"] : [])].join(", ");
}

const tickLabel = (ratio: number) => formatDecibels(ratio).replace(".0", "");

/** Computes the parts of the plot that do not depend on the selection or the pointer. */
function layOut(rows: Row[], cleanSnr: number, width: number, height: number) {
  const [alone, accumulated] = MEASURES.map((measure) => rows.map((row) => ratioOf(row, measure)));
  const axes = new Axes([alone, accumulated], cleanSnr, width, height);
  const [dots, line] = [alone, accumulated].map((series) => axes.points(series, POINT_GAP));
  const suspects = axes.points(
    rows.map((row, place) => (row.ratios?.isSuspect ? (alone[place] ?? accumulated[place]) : null)),
    SIGN,
  );
  const isCrowded = rows.length * 5 > width;
  const picture = (
    <g>
      {axes.ticks.map((tick) => (
        <g key={tick} class={Number.isFinite(tick) ? "nl-grid" : "nl-grid nl-infinite"}>
          <path d={`M${MARGIN.left} ${Math.round(axes.y(tick)) + 0.5}H${width - MARGIN.right}`} />
          <text x={MARGIN.left - 6} y={axes.y(tick) + 3.5}>
            {tickLabel(tick)}
          </text>
        </g>
      ))}
      <path class={`nl-alone${isCrowded ? " nl-crowded" : ""}`} d={dotsAt(dots)} />
      <path class="nl-accumulated" d={lineThrough(line, accumulated, POINT_GAP)} />
      {!isCrowded && <path class="nl-accumulated nl-knots" d={dotsAt(line)} />}
      {suspects.map(({ place, x, y }) => (
        <g
          key={place}
          class="nl-suspect"
          transform={`translate(${x - SIGN / 2} ${y - SIGN / 2}) scale(${SIGN / 16})`}
        >
          <circle cx="8" cy="8" r="8" />
          <path d={CHANGE_SIGNS.suspect} />
        </g>
      ))}
    </g>
  );
  return { axes, picture, suspects, points: [...dots, ...line] };
}

function useSize() {
  const element = useRef<HTMLDivElement>(null);
  const size = useSignal({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => (size.value = contentRect));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return { element, width: size.value.width, height: size.value.height };
}

function Plot({ pair, cleanSnr }: { pair: Pair; cleanSnr: number }) {
  const ids = useMemo(() => [...pair.rows.keys()].filter((id) => pair.rows[id].ratios), [pair]);
  const rows = useMemo(() => ids.map((id) => pair.rows[id]), [ids]);
  const { element, width, height } = useSize();
  const { axes, picture, suspects, points } = useMemo(
    () => layOut(rows, cleanSnr, width, height),
    [rows, cleanSnr, width, height],
  );
  const pointed = useSignal<number | null>(null);

  const chosen = ids.indexOf(pair.chosen.value ?? -1);
  const placeAt = ({ clientX, clientY, currentTarget }: MouseEvent) => {
    const box = (currentTarget as Element).getBoundingClientRect();
    const spot = { x: clientX - box.x, y: clientY - box.y };
    return (
      (pointNear(suspects, spot, REACH) ?? pointNear(points, spot, REACH))?.place ?? axes.placeAt(spot.x)
    );
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const page = Math.ceil(rows.length / 10);
    const steps: Record<string, number> = {
      ArrowRight: 1,
      ArrowDown: 1,
      ArrowLeft: -1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: rows.length,
      Home: -rows.length,
    };
    const by = steps[event.key];
    if (!by || event.shiftKey) return;
    event.preventDefault();
    pointed.value = null;
    // The chosen row may have no point of its own, so step from the last one before it that has.
    const before = ids.findLastIndex((id) => id <= (pair.chosen.value ?? -1));
    void pair.choose(ids[clamp(before + by + (chosen < 0 && by < 0 ? 1 : 0), 0, ids.length - 1)]);
  };
  const cursor = (place: number, kind: string) => (
    <g class={kind}>
      <path d={`M${axes.x(place)} 0V${height}`} />
      {MEASURES.map((measure) => {
        const ratio = ratioOf(rows[place], measure);
        const radius = measure === "alone" && rows[place].ratios?.isSuspect ? SIGN / 2 + 1.5 : 4.5;
        return ratio !== null && <circle key={measure} cx={axes.x(place)} cy={axes.y(ratio)} r={radius} />;
      })}
    </g>
  );
  const read = rows[pointed.value ?? chosen];
  return (
    <>
      <div
        ref={element}
        class="nl-plot"
        role="slider"
        tabIndex={0}
        aria-label="Layers along the depth"
        aria-valuemin={1}
        aria-valuemax={rows.length}
        aria-valuenow={Math.max(chosen, 0) + 1}
        aria-valuetext={
          chosen < 0 ? "No layer chosen" : `${titleOf(rows[chosen])}: ${figuresOf(rows[chosen])}`
        }
        onKeyDown={onKeyDown}
        onClick={(event) => pair.choose(ids[placeAt(event)])}
        onPointerMove={(event) => (pointed.value = placeAt(event))}
        onPointerLeave={() => (pointed.value = null)}
      >
        {width > 0 && (
          <svg aria-hidden="true">
            {pointed.value !== null && cursor(pointed.value, "nl-pointed-layer")}
            {chosen >= 0 && cursor(chosen, "nl-chosen-layer")}
            {picture}
          </svg>
        )}
      </div>
      <footer class="nl-series">
        <i class="nl-as-dot" /> alone
        <i class="nl-as-line" /> accumulated
        <p class="nl-readout">
          {read ? (
            <>
              <b class="nl-clip">{titleOf(read)}</b>
              <span>{figuresOf(read)}</span>
            </>
          ) : (
            <span>From the input to the output. Lower is worse.</span>
          )}
        </p>
      </footer>
    </>
  );
}

export function DepthPlot({ pair, run }: { pair: Pair; run: RunOverview }) {
  const hasFolds = pair.viewers.some(({ graph }) => graph.folded.value.size > 0);
  return (
    <section class="nl-depth" aria-label="Signal to noise">
      <header>
        <h2>Signal to noise</h2>
        <small>On the graphs</small>
        <Segments
          label="Ratios on the graphs"
          choices={["Alone", "Accumulated"]}
          value={pair.measure.value === "alone" ? "Alone" : "Accumulated"}
          onChange={(picked) => (pair.measure.value = picked === "Alone" ? "alone" : "accumulated")}
        />
        <figure aria-label="Legend">
          <Ramp cold={`≥ ${run.cleanSnr} dB`} hot="≤ 0 dB" />
        </figure>
        {hasFolds && <small class="nl-of-folds">Folded groups show their worst</small>}
      </header>
      {pair.showsPlot.value && <Plot pair={pair} cleanSnr={run.cleanSnr} />}
    </section>
  );
}
