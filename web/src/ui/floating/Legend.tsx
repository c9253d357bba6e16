import { useSignal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import type { OverlayNumbers } from "../../protocol";
import { type OverlayChoice, useAnswer, useChrome, useViewer } from "../chrome";
import { formatBytes, formatCount, formatReal, plural } from "../format";
import { IconButton, Pending, Segments } from "../widgets/controls";
import { byRate, formatRate, marksOf, RATE_UNIT, Times } from "./Times";

const TIME = "Time";

function formatOf({ unit }: OverlayNumbers): (value: number) => string {
  if (unit === "count") return formatCount;
  if (unit === RATE_UNIT) return formatRate;
  return unit === "bytes" ? formatBytes : (value) => `${formatReal(value)} ${unit}`.trim();
}

/** An overlay's colours, with the figures at their two ends. */
export function Ramp({ cold, hot }: { cold: string; hot: string }) {
  const { heat } = useViewer().preferences.palette.value;
  return (
    <>
      <div class="nl-ramp" style={{ background: `linear-gradient(90deg, ${heat.join()})` }} />
      <div class="nl-ramp-ends">
        <span>{cold}</span>
        <span>{hot}</span>
      </div>
    </>
  );
}

function Scale({ answer }: { answer: OverlayNumbers }) {
  const viewer = useViewer();
  const range = viewer.stage.heat.value;
  const format = formatOf(answer);
  if (!range || answer.numbers.every((number) => number === null)) {
    return (
      <p class="nl-summary">
        {answer.unknown ? "Not known for this model's layers." : "No layer has any value in this overlay."}
      </p>
    );
  }
  return (
    <>
      <Ramp cold={format(range.cold)} hot={format(range.hot)} />
      {answer.unknown > 0 && <small>Not known for {plural(answer.unknown, "layer")}. </small>}
      {viewer.graph.folded.value.size > 0 && (
        <small>Folded groups show their {answer.combine === "sum" ? "sum" : "worst"}.</small>
      )}
    </>
  );
}

/** The legend of the chosen overlay, which it paints for as long as it is mounted. */
function Card({ choice }: { choice: OverlayChoice }) {
  const { viewer, overlay, painted } = useChrome();
  const { data: file, ...named } = choice;
  const ofName = useAnswer("overlay", file === undefined ? named : null);
  const ofFile = useAnswer("overlay-file", file === undefined ? null : { ...named, data: file });
  const { data, error, isStale } = file === undefined ? ofName : ofFile;
  const read = isStale ? undefined : data?.overlay;
  const timing = read?.timing;
  const figure = useSignal<string>(TIME);
  const hasRates = timing?.typicalRate != null;
  const showsRates = hasRates && figure.value === RATE_UNIT;
  const answer = useMemo(
    () => (read && timing && showsRates ? byRate(read, timing) : read),
    [read, timing, showsRates],
  );
  const scene = timing ? viewer.stage.scene.value : null;
  useLayoutEffect(() => {
    if (!answer) return;
    const { title, numbers, combine, lowIsHot } = answer;
    // A kernel's time must stay visible even if its layer, such as a quantiser, has no card.
    const times = timing &&
      scene && { includesHidden: true, marks: marksOf(timing, (node) => scene.cardOf(node)) };
    viewer.stage.overlay.value = {
      name: title,
      numbers,
      combine,
      lowIsHot,
      format: formatOf(answer),
      ...times,
    };
    painted.value = answer;
    return () => {
      viewer.stage.overlay.value = null;
      painted.value = null;
    };
  }, [viewer, painted, answer, timing, scene]);
  return (
    <section class={`nl-card nl-legend${timing ? " nl-timed" : ""}`} aria-label="Legend">
      <header>
        <h2 class="nl-clip">{answer?.title ?? "Overlay"}</h2>
        <IconButton icon="close" label="Remove the overlay" onClick={() => (overlay.value = null)} />
      </header>
      {hasRates && (
        <Segments
          label="Colour by"
          choices={[TIME, RATE_UNIT]}
          value={figure.value}
          onChange={(chosen) => (figure.value = chosen)}
        />
      )}
      {answer ? (
        <Scale answer={answer} />
      ) : (
        <Pending error={error ?? (isStale ? undefined : (data?.error ?? undefined))} />
      )}
      {data && data.columns.length > 0 && (
        <label class="nl-column">
          <small>Column</small>
          <select
            class="nl-input"
            value={choice.column ?? data.column}
            onChange={({ currentTarget }) => (overlay.value = { ...choice, column: currentTarget.value })}
          >
            <option value="" hidden>
              Choose…
            </option>
            {data.columns.map((column) => (
              <option key={column}>{column}</option>
            ))}
          </select>
        </label>
      )}
      {read && timing && <Times times={read} timing={timing} />}
      {answer && !timing?.source && answer.unmatchedCount > 0 && (
        <details>
          <summary class="nl-warning">No layer for {plural(answer.unmatchedCount, "name")}</summary>
          <p>{answer.unmatched.join("\n")}</p>
        </details>
      )}
    </section>
  );
}

export function Legend() {
  const choice = useChrome().overlay.value;
  return choice && <Card choice={choice} />;
}
