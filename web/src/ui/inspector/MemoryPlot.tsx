import { useSignal } from "@preact/signals";
import { useEffect, useId } from "preact/hooks";
import type { MemoryColumn, MemoryUse } from "../../protocol";
import { useChrome } from "../chrome";
import { formatBytes, formatExact, plural } from "../format";
import { Name } from "../widgets/controls";
import { LinkRow, Section } from "./blocks";
import "./memory.css";

/** The least height of a column, so that a layer that needs little memory does not seem to need none. */
const THINNEST = 0.012;

const bytesText = ([, , bytes, isComplete]: MemoryColumn) => `${isComplete ? "" : "≥ "}${formatBytes(bytes)}`;

/** The column to which a key moves the cursor; null for any other key. */
function afterKey(key: string, place: number, count: number): number | null {
  const page = Math.ceil(count / 10);
  const steps: Record<string, number> = {
    ArrowLeft: -1,
    ArrowDown: -1,
    ArrowRight: 1,
    ArrowUp: 1,
    PageDown: -page,
    PageUp: page,
    Home: -count,
    End: count,
  };
  return key in steps ? place + steps[key] : null;
}

function Plot({ memory: { columns, layers, unknownValues } }: { memory: MemoryUse }) {
  const chrome = useChrome();
  const { stage, graph } = chrome.viewer;
  const hatch = useId();
  const pointed = useSignal<number | null>(null);
  const count = columns.length;
  const most = Math.max(...columns.map(([, , bytes]) => bytes));
  const peak = columns.findIndex(([, , bytes]) => bytes === most);
  const place = Math.min(pointed.value ?? peak, count - 1);
  const [node, name] = columns[place];

  const point = (column: number | null) => {
    pointed.value = column === null ? null : Math.max(0, Math.min(count - 1, column));
    stage.hover.value = pointed.value === null ? null : { kind: "node", node: columns[pointed.value][0] };
  };
  useEffect(() => () => void (pointed.peek() === null || point(null)), []);
  const pointAt = ({ clientX, currentTarget }: MouseEvent) => {
    const box = (currentTarget as Element).getBoundingClientRect();
    point(Math.floor(((clientX - box.x) / box.width) * count));
  };
  const select = () => {
    const [chosen] = columns[pointed.value ?? peak];
    point(null);
    graph.reveal({ kind: "node", node: chosen });
    chrome.raise("inspector");
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const [next, selects] = [afterKey(event.key, place, count), ["Enter", " "].includes(event.key)];
    if (event.ctrlKey || event.metaKey || event.altKey || (next === null && !selects)) return;
    event.preventDefault();
    event.stopPropagation();
    if (selects) select();
    else point(next);
  };

  const heights = columns.map(([, , bytes]) => bytes && Math.max(THINNEST, bytes / most));
  const outline = heights.map((height, at) => `${at ? "V" : "M0 "}${1 - height}h1`).join("");
  const unknown = columns.map(([, , , isComplete], at) => (isComplete ? "" : `M${at} 0h1v1h-1z`)).join("");
  const at = (column: number) => ({
    left: `${(100 * (column + 0.5)) / count}%`,
    top: `${100 * (1 - heights[column])}%`,
  });
  const top = `${unknownValues ? "≥ " : ""}${formatBytes(most)}`;
  const position = `layer ${formatExact(node + 1)} of ${formatExact(layers)}`;
  return (
    <figure class="nl-memory">
      <div
        class="nl-memory-plot"
        role="slider"
        tabIndex={0}
        aria-label="Memory along the execution order. Enter selects the layer"
        aria-valuemin={1}
        aria-valuemax={layers}
        aria-valuenow={node + 1}
        aria-valuetext={`${name}, ${position}: ${bytesText(columns[place])}${place === peak ? ", the peak" : ""}`}
        onPointerMove={pointAt}
        onPointerLeave={() => point(null)}
        onBlur={() => point(null)}
        onClick={(event) => {
          if (event.detail) pointAt(event);
          select();
        }}
        onKeyDown={onKeyDown}
      >
        <svg aria-hidden="true">
          <pattern
            id={hatch}
            width="5"
            height="5"
            patternUnits="userSpaceOnUse"
            patternTransform="rotate(45)"
          >
            <path class="nl-memory-hatch" d="M0 0v5" />
          </pattern>
          <mask id={`${hatch}-mask`}>
            <svg aria-hidden="true" viewBox={`0 0 ${count} 1`} preserveAspectRatio="none">
              <path d={unknown} fill="white" />
            </svg>
          </mask>
          <rect width="100%" height="100%" fill={`url(#${hatch})`} mask={`url(#${hatch}-mask)`} />
          <svg aria-hidden="true" viewBox={`0 0 ${count} 1`} preserveAspectRatio="none">
            <path class="nl-memory-grid" d={`M0 0h${count}M0 0.5h${count}`} />
            <path class="nl-memory-area" d={`${outline}V1H0z`} />
            <path class="nl-memory-line" d={outline} />
          </svg>
        </svg>
        <span class={`nl-memory-peak${peak > count / 2 ? " nl-memory-late" : ""}`} style={at(peak)}>
          <b>Peak {top}</b>
        </span>
        {pointed.value !== null && <span class="nl-memory-cursor" style={at(place)} />}
      </div>
      <figcaption>
        {pointed.value === null ? (
          <>
            <small>1</small>
            <small>Layers in execution order</small>
            <small>{formatExact(layers)}</small>
          </>
        ) : (
          <>
            <small>{formatExact(node + 1)}</small>
            <Name>{name}</Name>
            <b>{bytesText(columns[place])}</b>
          </>
        )}
      </figcaption>
    </figure>
  );
}

/** Activation memory along the execution order, and the largest values at its peak. */
export function MemoryPlot({ memory }: { memory: MemoryUse | null }) {
  if (!memory || !(memory.peakAt || memory.unknownValues)) return null;
  const { basis, unknownValues, peakAt, alive, otherCount, otherBytes } = memory;
  const unknown = `${plural(unknownValues, "value")} of unknown size`;
  const total = Math.max(...memory.columns.map(([, , bytes]) => bytes));
  return (
    <>
      <Section title="Activation memory">
        {!peakAt && <p class="nl-memory-note">Not plotted, because of {unknown}.</p>}
        {peakAt && basis && <p class="nl-memory-note nl-memory-basis">{basis}</p>}
        {memory.columns.length > 1 && <Plot memory={memory} />}
        {peakAt && unknownValues > 0 && <p class="nl-memory-note">Hatched: {unknown} would add to this.</p>}
        {peakAt && <LinkRow link={{ ...peakAt, label: unknownValues ? "Known peak" : "Peak" }} />}
      </Section>
      {alive.length > 0 && (
        <Section title="Alive at the peak">
          {alive.map((value, place) => (
            <div key={place} title={value.detail}>
              <LinkRow
                link={{ ...value, detail: formatBytes(value.bytes) }}
                share={(value.bytes ?? 0) / total}
              />
            </div>
          ))}
          {otherCount > 0 && (
            <p class="nl-memory-note nl-memory-rest">
              <span>and {formatExact(otherCount)} more</span>
              <span>{formatBytes(otherBytes)}</span>
            </p>
          )}
        </Section>
      )}
    </>
  );
}
