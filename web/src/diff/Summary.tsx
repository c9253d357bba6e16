/** The verdict on the whole comparison, and the reasons for it. */

import type { ComparisonOverview, OutputRow, RunOverview } from "../protocol";
import { formatExact, plural } from "../ui/format";
import { Facts, Section, TextButton } from "../ui/inspector/blocks";
import { Name } from "../ui/widgets/controls";
import { Icon, type IconName } from "../ui/widgets/Icon";
import { FiguresTable } from "./Accuracy";
import type { Pair } from "./pair";
import { isDifference, ratioOf } from "./sides";
import { arrowed, formatDecibels, Sign, SignedCallout, titleOf } from "./words";

const MAX_LINKS = 100;
const MAX_OUTPUTS = 50;
const WORST_LAYERS = 3;

const CONCLUSIONS: Record<ComparisonOverview["verdict"], { title: string; icon: IconName }> = {
  same: { title: "No difference", icon: "sound" },
  different: { title: "Different", icon: "error" },
  unchecked: { title: "Not fully checked", icon: "help" },
};

export function VerdictBadge({ verdict }: Pick<ComparisonOverview, "verdict">) {
  return (
    <span class={`nl-verdict nl-verdict-${verdict}`}>
      <Icon name={CONCLUSIONS[verdict].icon} />
      <b>{CONCLUSIONS[verdict].title}</b>
    </span>
  );
}

function groundsOf({ verdict, rows, run }: ComparisonOverview): string {
  const outputs = run?.outputs ?? [];
  const counted = (items: unknown[], noun: string, one: string, several: string) =>
    items.length > 0 && `${plural(items.length, noun)} ${items.length === 1 ? one : several}.`;
  const [failed, unmeasured] = [
    outputs.filter((each) => each.failure),
    outputs.filter((each) => each.unmeasured),
  ];
  return [
    verdict === "same" && `Everything was compared${run ? ", and every output passes" : ""}.`,
    verdict === "unchecked" && "The models may differ.",
    counted(rows.filter(isDifference), "difference", "was found", "were found"),
    counted(failed, "output", "fails", "fail"),
    counted(
      rows.filter((row) => row.unchecked),
      "layer",
      "was not fully compared",
      "were not fully compared",
    ),
    counted(unmeasured, "output", "was not measured", "were not measured"),
    counted(
      rows.filter((row) => row.ratios?.isSuspect),
      "layer",
      "loses more than its storage explains",
      "lose more than their storage explains",
    ),
    run && !outputs.length && "No output was measured.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** A list of links to rows of the diff. */
export function RowLinks({ pair, rows }: { pair: Pair; rows: number[] }) {
  return (
    <div>
      {rows.slice(0, MAX_LINKS).map((id) => {
        const row = pair.rows[id];
        const ratio = ratioOf(row, "alone") ?? ratioOf(row, "accumulated");
        return (
          <button key={id} type="button" class="nl-link" onClick={() => pair.choose(id)}>
            <Sign verdict={row.verdict} />
            <Name>{titleOf(row)}</Name>
            <small>{ratio === null ? row.changes.join(", ") || row.unchecked : formatDecibels(ratio)}</small>
          </button>
        );
      })}
    </div>
  );
}

function OutputTitle({ output: { names, failure, minSnr } }: { output: OutputRow }) {
  const outcome = failure ? "fails" : "passes";
  return (
    <span>
      <Sign verdict={failure ? "suspect" : "same"} label={outcome} />
      <span>
        {arrowed(names)}
        <small>
          {outcome}
          {minSnr !== null && `; needs ${formatDecibels(minSnr).replace("exact", "to be exact")}`}
        </small>
      </span>
    </span>
  );
}

/** One callout for each distinct reason, naming the outputs that it applies to. */
function Reasons({ outputs, of }: { outputs: OutputRow[]; of: "failure" | "unmeasured" }) {
  const reasons = [...new Set(outputs.map((output) => output[of]))].filter(Boolean);
  return reasons.slice(0, MAX_OUTPUTS).map((reason) => {
    const [first, ...others] = outputs.filter((output) => output[of] === reason);
    const subject = `${first.names[0] || first.names[1]}${others.length ? ` and ${formatExact(others.length)} more` : ""}`;
    return (
      <SignedCallout
        key={reason}
        verdict={of === "failure" ? "suspect" : "unchecked"}
        title={`${subject} ${of === "failure" ? "failed" : "could not be measured"}`}
        reason={reason}
      />
    );
  });
}

function Outputs({ outputs }: Pick<RunOverview, "outputs">) {
  const measured = outputs.filter((output) => !output.unmeasured);
  const shown = measured.toSorted((a, b) => Number(!a.failure) - Number(!b.failure)).slice(0, MAX_OUTPUTS);
  return (
    <>
      <Reasons outputs={outputs} of="failure" />
      <Reasons outputs={outputs} of="unmeasured" />
      {shown.length > 0 && (
        <FiguresTable
          title="Outputs"
          rows={shown.map((each) => [<OutputTitle key="" output={each} />, each.figures])}
        />
      )}
      {measured.length > shown.length && (
        <small>and {formatExact(measured.length - shown.length)} more</small>
      )}
    </>
  );
}

export function Summary({ pair }: { pair: Pair }) {
  const { verdict, summary, notes, run } = pair.comparison;
  return (
    <div class="nl-overall">
      <div class={`nl-callout nl-conclusion nl-verdict-${verdict}`}>
        <Icon name={CONCLUSIONS[verdict].icon} />
        <div>
          <b>{CONCLUSIONS[verdict].title}</b> {groundsOf(pair.comparison)}{" "}
          {pair.lists.has("Unchecked") && (
            <TextButton onClick={() => pair.startList("Unchecked")}>
              Go to the first unchecked layer
            </TextButton>
          )}
        </div>
      </div>
      {run && <Outputs outputs={run.outputs} />}
      {run && (
        <Facts
          facts={[
            ["Left runtime", run.runtimes[0]],
            ["Right runtime", run.runtimes[1]],
            ["Inputs", `${plural(run.samples, "sample")} from ${run.data}`],
          ]}
        />
      )}
      <Facts facts={summary} />
      {run && run.ranking.length > 0 && (
        <Section title="Layers that lose most">
          <RowLinks pair={pair} rows={run.ranking.slice(0, WORST_LAYERS)} />
        </Section>
      )}
      {notes.length > 0 && (
        <Section title="Notes">
          {notes.map((note, place) => (
            <p key={place} class="nl-remark">
              {note}
            </p>
          ))}
        </Section>
      )}
    </div>
  );
}
