import { useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import type { Mark } from "../../store/types";
import type { Finding, Findings, Severity } from "../answers";
import { useAnswer, useChrome, useViewer } from "../chrome";
import { formatBytes, formatExact, plural } from "../format";
import { AreaHeader } from "../widgets/Area";
import { Pending } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { hovering, selectedNode } from "./selection";

const NOUNS: [Severity, string][] = [
  ["error", "error"],
  ["warning", "warning"],
  ["info", "note"],
];
const BATCH = 100;

/** The findings about the graph on show. They are asked for after the totals, which matter sooner. */
export function useFindings() {
  const { viewer, fullyChecked } = useChrome();
  const name = fullyChecked.value === viewer.subject.value ? "weight-findings" : "findings";
  return useAnswer(name, useAnswer("summary").isStale ? null : {});
}

function countsOf(answer?: Findings | null) {
  return NOUNS.map(([severity, noun]) => {
    const count = answer?.counts[severity] ?? 0;
    return { severity, count, words: plural(count, noun) };
  }).filter(({ count }) => count);
}

/** Shows the counts, and keeps the marks on the canvas up to date. */
export function FindingsButton() {
  const { viewer, side } = useChrome();
  const { data, isStale } = useFindings();
  useLayoutEffect(() => {
    if (!data || isStale) return;
    const marks = new Map<number, Mark>();
    for (const { node, severity } of data.findings)
      if (node !== null && !marks.has(node)) marks.set(node, severity);
    viewer.findings.value = marks.size ? marks : null;
  }, [viewer, data, isStale]);
  const counts = countsOf(data);
  const label = `Findings: ${data ? counts.map(({ words }) => words).join(", ") || "none" : "checking"}`;
  return (
    <button
      type="button"
      class="nl-tool nl-verdict"
      aria-label={label}
      title={label}
      aria-pressed={side.value === "findings"}
      onClick={() => viewer.run("findings")}
    >
      {counts.slice(0, 2).map(({ severity, count }) => (
        <span key={severity} class={`nl-${severity}`}>
          <Icon name={severity} />
          {formatExact(count)}
        </span>
      ))}
      {!counts.length && (data ? <Icon name="sound" /> : <span class="nl-spinner" />)}
    </button>
  );
}

function Entry({ finding: { severity, code, message, layer, node } }: { finding: Finding }) {
  const viewer = useViewer();
  const part = node === null ? null : ({ kind: "node", node } as const);
  return (
    <li
      class={`nl-finding nl-${severity}${node === selectedNode(viewer) ? " nl-current" : ""}`}
      {...hovering(viewer, part)}
    >
      <Icon name={severity} />
      <div>
        {layer && (
          <button type="button" class="nl-clip" disabled={!part} onClick={() => part && viewer.reveal(part)}>
            <b>{layer.name}</b> <small>{layer.detail}</small>
          </button>
        )}
        <p>{message}</p>
        <small>
          {severity} · {code}
        </small>
      </div>
    </li>
  );
}

export function FindingsPanel() {
  const { viewer, fullyChecked } = useChrome();
  const { data, error, isStale } = useFindings();
  const most = useSignal(BATCH);
  const findings = data?.findings ?? [];
  const counts = countsOf(data);
  const unlisted = counts.reduce((sum, { count }) => sum + count, 0) - findings.length;
  return (
    <>
      <AreaHeader area="side">
        <h2>Findings</h2>
        <small class="nl-clip">{counts.map(({ words }) => words).join(", ")}</small>
      </AreaHeader>
      <div class="nl-scroll">
        {(isStale || error) && <Pending error={error}>Checking…</Pending>}
        {data && !findings.length && <p class="nl-empty">Nothing looks wrong.</p>}
        <ul>
          {findings.slice(0, most.value).map((finding, place) => (
            <Entry key={place} finding={finding} />
          ))}
        </ul>
        <div class="nl-afterword">
          {findings.length > most.value && (
            <button type="button" class="nl-button" onClick={() => (most.value += BATCH)}>
              Show more ({formatExact(findings.length - most.value)} left)
            </button>
          )}
          {unlisted > 0 && (
            <small>
              This list leaves out {plural(unlisted, "finding")}.
              <br />
              <code>netloupe check --json</code> has all.
            </small>
          )}
          {data?.unreadBytes && !isStale ? (
            <small>The values of the weights have not been checked.</small>
          ) : null}
          {data?.unreadBytes && !isStale && viewer.transport.offers("weight-findings") ? (
            <button
              type="button"
              class="nl-button"
              onClick={() => (fullyChecked.value = viewer.subject.value)}
            >
              Check {formatBytes(data.unreadBytes)} of weights
            </button>
          ) : null}
        </div>
      </div>
    </>
  );
}
