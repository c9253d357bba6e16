import { useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import type { Mark } from "../../engine/overlay";
import type { FindingEntry, Findings, Severity } from "../../protocol";
import { useAnswer, useChrome, useViewer } from "../chrome";
import { formatBytes, formatExact, plural } from "../format";
import { AreaHeader } from "../widgets/Area";
import { Callout, Pending } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { hovering, selectedNode } from "./selection";

const NOUNS: [Severity, string][] = [
  ["error", "error"],
  ["warning", "warning"],
  ["info", "note"],
];
const BATCH = 100;

/** The findings about the displayed graph. They are requested after the totals, which are more urgent. */
export function useFindings() {
  const { viewer, fullyChecked } = useChrome();
  const name = fullyChecked.value === viewer.subject.value ? "weight-findings" : "findings";
  const answer = useAnswer(name, useAnswer("summary", {}).isStale ? null : {});
  return answer.isOutdated ? { ...answer, data: undefined } : answer;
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
  const { data, error, isStale } = useFindings();
  useLayoutEffect(() => {
    if (!data || isStale) return;
    const marks = new Map<number, Mark>();
    for (const { node, severity } of data.findings)
      if (node !== null && !marks.has(node)) marks.set(node, severity);
    viewer.stage.findings.value = marks.size ? marks : null;
  }, [viewer, data, isStale]);
  // The findings about the last good version say nothing about the file as it is now.
  const failure = viewer.tabs.current.value?.error
    ? "the file can't be read"
    : error && "the check has failed";
  const counts = failure ? [] : countsOf(data);
  const label = `Findings: ${failure ?? (data ? counts.map(({ words }) => words).join(", ") || "none" : "checking")}`;
  return (
    <button
      type="button"
      class="nl-tool nl-verdict"
      aria-label={label}
      title={label}
      aria-pressed={side.value === "findings"}
      onClick={() => viewer.commands.run("findings")}
    >
      {counts.slice(0, 2).map(({ severity, count }) => (
        <span key={severity} class={`nl-${severity}`}>
          <Icon name={severity} />
          {formatExact(count)}
        </span>
      ))}
      {failure && <Icon name="error" />}
      {!failure && !counts.length && (data ? <Icon name="sound" /> : <span class="nl-spinner" />)}
    </button>
  );
}

function Entry({ finding: { severity, code, message, layer, node } }: { finding: FindingEntry }) {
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
          <button type="button" disabled={!part} onClick={() => part && viewer.graph.reveal(part)}>
            <b class="nl-clip nl-tail">
              <bdi>{layer.name}</bdi>
            </b>{" "}
            <small>{layer.detail}</small>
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
  const unreadable = viewer.tabs.current.value?.error;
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
        {unreadable && <Callout severity="error">{unreadable}</Callout>}
        {unreadable && findings.length > 0 && <p class="nl-empty">In the last good version:</p>}
        {data && !findings.length && !unreadable && <p class="nl-empty">Nothing looks wrong.</p>}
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
              This list leaves out {plural(unlisted, "finding")}. It includes the most severe one of each
              layer.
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
