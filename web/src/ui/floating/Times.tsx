/** The legend's details for an overlay of measured times: their source, the slow layers, and unmatched time. */

import type { Mark } from "../../engine/overlay";
import type { OverlayNumbers, Timing } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { formatCount, formatReal, formatShare, plural } from "../format";
import { hovering, selectedNode } from "../lists/selection";
import { Name } from "../widgets/controls";

export const RATE_UNIT = "MACs/s";
const MAX_SLOW_LAYERS = 5;
const REASONS = {
  added: "added by the runtime",
  untraced: "not traced to a layer",
  unknown: "unknown name",
};

export const formatRate = (rate: number) => `${formatCount(rate)} ${RATE_UNIT}`;

const formatTime = (time: number, unit: string) => `${formatReal(time)} ${unit}`.trim();

function totalOf({ numbers }: OverlayNumbers, timing: Timing): number {
  return numbers.reduce<number>((sum, time) => sum + (time ?? 0), timing.unmatchedTime);
}

/** The overlay of MACs a second for the same layers. The lowest rate is the hottest, and a folded group shows it. */
export function byRate(times: OverlayNumbers, timing: Timing): OverlayNumbers {
  const numbers = timing.rates;
  return {
    ...times,
    title: "MACs a second",
    unit: RATE_UNIT,
    numbers,
    combine: "min",
    lowIsHot: true,
    timing: null,
  };
}

/** The marks for slow and fused layers. A fused layer is not marked if its card already shows the kernel's time. */
export function marksOf({ leads, slow }: Timing, cardOf: (node: number) => number): Map<number, Mark> {
  const timed = new Set(leads.flatMap((lead, node) => (lead === node ? [cardOf(node)] : [])));
  const marks = new Map<number, Mark>();
  for (const [node, lead] of leads.entries()) {
    if (lead !== null && !timed.has(cardOf(node))) marks.set(node, "fused");
  }
  for (const node of slow) marks.set(node, "suspect");
  return marks;
}

function LayerButton({ node, detail }: { node: number; detail?: string }) {
  const viewer = useViewer();
  const part = { kind: "node", node } as const;
  const name = useAnswer("node", { node }).data?.name;
  return (
    <button
      type="button"
      class="nl-link"
      onClick={() => viewer.graph.reveal(part)}
      {...hovering(viewer, part)}
    >
      <Name>{name ?? "…"}</Name>
      {detail && <small>{detail}</small>}
    </button>
  );
}

function SelectedLayer({ times, timing }: { times: OverlayNumbers; timing: Timing }) {
  const node = selectedNode(useViewer());
  if (node === null || node === undefined || node < 0) return null;
  const lead = timing.leads[node] ?? null;
  const time = lead === null ? null : times.numbers[lead];
  const rate = lead === null ? null : timing.rates[lead];
  const others = timing.leads.filter((each) => each === lead).length - 1;
  const total = totalOf(times, timing);
  return (
    <section class="nl-times" aria-label="The selected layer's time" aria-live="polite">
      <h3>Selected layer</h3>
      {time === null || lead === null ? (
        <p>The profile has no time for this layer.</p>
      ) : (
        <>
          {lead !== node && <p>Fused with</p>}
          {lead !== node && <LayerButton node={lead} />}
          <p>
            <b>{formatTime(time, times.unit)}</b>
            {total > 0 && ` (${formatShare(time, total)})`}
            {rate !== null && ` at ${formatRate(rate)}`}
          </p>
          {others > 0 && <small>One time for {plural(others + 1, "layer")}.</small>}
        </>
      )}
    </section>
  );
}

export function Times({ times, timing }: { times: OverlayNumbers; timing: Timing }) {
  const { slow, typicalRate, unmatched, unmatchedTime, leads, notes, source } = timing;
  const total = totalOf(times, timing);
  const rest = `${formatTime(unmatchedTime, times.unit)}${total ? ` (${formatShare(unmatchedTime, total)})` : ""}`;
  return (
    <>
      <section class="nl-times" aria-label="Total time">
        <p>
          <b>{formatTime(total, times.unit)}</b> in all
          {typicalRate !== null && `, typically ${formatRate(typicalRate)}`}
        </p>
        {source && <small>{source}.</small>}
        {leads.some((lead, node) => lead !== null && lead !== node) && (
          <small>A fused kernel's time is on its main layer. Its other cards have the sign =.</small>
        )}
        {notes.map((note) => (
          <small key={note}>{note}</small>
        ))}
      </section>
      <SelectedLayer times={times} timing={timing} />
      {slow.length > 0 && (
        <section class="nl-times" aria-label="Slow layers">
          <h3>↓ Slow for their MACs</h3>
          {slow.slice(0, MAX_SLOW_LAYERS).map((node) => (
            <LayerButton key={node} node={node} detail={formatRate(timing.rates[node] ?? 0)} />
          ))}
          {slow.length > MAX_SLOW_LAYERS && <small>and {slow.length - MAX_SLOW_LAYERS} more</small>}
        </section>
      )}
      {source && unmatched.length > 0 && (
        <details>
          <summary class="nl-warning">No layer for {rest}</summary>
          <p>
            {unmatched
              .map(({ name, time, reason }) => `${formatTime(time, times.unit)}  ${name}, ${REASONS[reason]}`)
              .join("\n")}
          </p>
        </details>
      )}
    </>
  );
}
