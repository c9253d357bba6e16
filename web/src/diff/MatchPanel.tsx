import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { describe } from "../engine/describe";
import type { MatchDetails, Row } from "../protocol";
import { messageOf } from "../transport";
import type { Outcome } from "../ui/answer-cache";
import { useChrome } from "../ui/chrome";
import { plural } from "../ui/format";
import { Facts, LongText, Section } from "../ui/inspector/blocks";
import { IconButton, Pending, Swatch } from "../ui/widgets/controls";
import { Accuracy, Loss } from "./Accuracy";
import type { Pair } from "./pair";
import { RowLinks, Summary } from "./Summary";
import { isDifference, SIDES, type Side } from "./sides";
import { formatDecibels, Sign, SignedCallout, titleOf, VERDICTS } from "./words";

function Panel({
  heading,
  onClose,
  children,
}: {
  heading: ComponentChildren;
  onClose?(): void;
  children: ComponentChildren;
}) {
  return (
    <aside class="nl-area nl-match-details" aria-label="Details">
      <header class="nl-area-header">
        {heading}
        {onClose && <IconButton icon="close" label="Back to the summary" keys="Escape" onClick={onClose} />}
      </header>
      <div class="nl-scroll nl-sheet">{children}</div>
    </aside>
  );
}

function Changes({ changes }: Pick<MatchDetails, "changes">) {
  if (!changes.length) return null;
  return (
    <dl class="nl-facts nl-changes">
      {changes.map(({ name, left, right, detail }, place) => (
        <div key={place}>
          <dt>{name}</dt>
          <dd>
            {left !== right && (
              <p>
                <del>
                  <LongText text={left} />
                </del>{" "}
                →{" "}
                <ins>
                  <LongText text={right} />
                </ins>
              </p>
            )}
            {detail && <p>{detail}</p>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Weights({ weights }: Pick<MatchDetails, "weights">) {
  if (!weights.length) return null;
  return (
    <table class="nl-weights" aria-label="Weights">
      <thead>
        <tr>
          <th scope="col">Weights</th>
          <th scope="col">Largest difference</th>
          <th scope="col">Storage explains</th>
          <th scope="col">Signal to noise</th>
        </tr>
      </thead>
      <tbody>
        {weights.map(({ name, types: [left, right], difference, tolerance, snr, isChanged }, place) => (
          <tr key={place}>
            <th scope="row">
              <span>
                <Sign verdict={isChanged ? "changed" : "same"} />
                <span>
                  {name}
                  {left !== right && <small>{`${left} → ${right}`}</small>}
                </span>
              </span>
            </th>
            <td>{isChanged ? <b>{difference}</b> : difference}</td>
            <td>{tolerance}</td>
            <td>{formatDecibels(snr)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Layers({ side, layers }: { side: Side; layers: MatchDetails["layers"][Side] }) {
  if (!layers.length) return null;
  return (
    <Section title={side ? "Right" : "Left"}>
      {layers.map(({ name, op, colour, facts }, place) => (
        <div key={place} class="nl-layer">
          <p>
            <Swatch colour={colour} />
            <b>{op}</b>
            <small class="nl-clip" title={name}>
              {name}
            </small>
          </p>
          <Facts facts={facts} />
        </div>
      ))}
    </Section>
  );
}

function explanationOf({ verdict, nodes: [left, right] }: Row): string | undefined {
  const explanations: Partial<Record<Row["verdict"], string>> = {
    removed: "Only the left model has it.",
    added: "Only the right model has it.",
    fused: `${plural(left.length, "layer")} on the left and ${right.length} on the right do the same job.`,
    ignored: "It has no counterpart, but only copies, converts or lays out data.",
  };
  return explanations[verdict];
}

function ChosenMatch({ pair, id }: { pair: Pair; id: number }) {
  const { transport } = pair.viewers[0];
  const { root } = useChrome();
  // Keep the last answer until the next arrives, so that stepping does not flicker.
  const shown = useSignal<Outcome<MatchDetails> & { id: number }>({ id });
  useLayoutEffect(() => {
    const pending = new AbortController();
    const settle = (outcome: Outcome<MatchDetails>) => {
      if (pending.signal.aborted) return;
      shown.value = { ...outcome, id };
      root.querySelector(".nl-match-details .nl-sheet")?.scrollTo({ top: 0 });
    };
    transport.request("match", { row: id }, pending.signal).then(
      (data) => settle({ data }),
      (error) => settle({ error: messageOf(error) }),
    );
    return () => pending.abort();
  }, [id]);
  const { data, error } = shown.value;
  const row = pair.rows[shown.value.id];
  const explanation = explanationOf(row);
  const heading = (
    <>
      <Sign verdict={row.verdict} />
      <h2>{VERDICTS[row.verdict]}</h2>
    </>
  );
  return (
    <Panel heading={heading} onClose={() => pair.choose(null)}>
      <div class="nl-name">
        <b>{titleOf(row)}</b>
      </div>
      {explanation && <p class="nl-summary">{explanation}</p>}
      {!data && <Pending error={error} />}
      {data && <Changes changes={data.changes} />}
      {data?.accuracy && <Loss accuracy={data.accuracy} isSuspect={row.ratios?.isSuspect ?? false} />}
      {data?.uncompared && (
        <SignedCallout
          verdict="unchecked"
          title={`Its ${row.unchecked} were not compared`}
          reason={data.uncompared}
        />
      )}
      {row.unchecked === "ranges" && !pair.comparison.run && (
        <p class="nl-summary">A diff that runs both models checks ranges.</p>
      )}
      {data?.accuracy && <Accuracy accuracy={data.accuracy} />}
      {data && <Weights weights={data.weights} />}
      {data && SIDES.map((side) => <Layers key={side} side={side} layers={data.layers[side]} />)}
    </Panel>
  );
}

function ChosenGroup({ pair, side, group }: { pair: Pair; side: Side; group: number }) {
  const viewer = pair.viewers[side];
  const [scene, structure] = [viewer.stage.scene.value, viewer.stage.structure.value];
  const inside = pair.rowsIn(side, group);
  const differences = inside.filter((id) => isDifference(pair.rows[id]));
  const suspects = inside.filter((id) => pair.rows[id].ratios?.isSuspect);
  const unchecked = inside.filter((id) => pair.rows[id].unchecked);
  const counts = [
    differences.length && plural(differences.length, "difference"),
    suspects.length && `${plural(suspects.length, "layer")} losing accuracy`,
    unchecked.length && plural(unchecked.length, "unchecked layer"),
  ].filter(Boolean);
  const heading = (
    <>
      <h2>Group</h2>
      <button type="button" class="nl-button" onClick={() => viewer.graph.fold({ group })}>
        {viewer.graph.folded.value.has(group) ? "Unfold" : "Fold"}
      </button>
    </>
  );
  return (
    <Panel heading={heading} onClose={() => pair.choose(null)}>
      <div class="nl-name">
        <b>{scene && structure && describe(scene, structure, { kind: "group", group }).title}</b>
      </div>
      <p class="nl-summary">{counts.join(", ") || "No marked layer"} in it.</p>
      <RowLinks pair={pair} rows={[...new Set([...suspects, ...differences, ...unchecked])]} />
    </Panel>
  );
}

/** The details of the chosen match or group, or else of the whole comparison. */
export function MatchPanel({ pair }: { pair: Pair }) {
  if (pair.chosen.value !== null) return <ChosenMatch pair={pair} id={pair.chosen.value} />;
  for (const side of SIDES) {
    const part = pair.viewers[side].stage.selection.value;
    if (part?.kind === "group") return <ChosenGroup pair={pair} side={side} group={part.group} />;
  }
  return (
    <Panel heading={<h2>Summary</h2>}>
      <Summary pair={pair} />
    </Panel>
  );
}
