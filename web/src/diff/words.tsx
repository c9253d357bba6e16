/** The names and icons of a diff's rows, in the list and in the details. */

import { CHANGE_SIGNS } from "../engine/signs";
import type { Decibels, Row, Verdict } from "../protocol";
import type { Both } from "./sides";

const SIGNS: Record<Verdict, string> = { ...CHANGE_SIGNS, same: "M4.5 6.4h7M4.5 9.6h7", ignored: "M8 8v.01" };

export const VERDICTS: Record<Verdict, string> = {
  changed: "Changed",
  removed: "Removed",
  added: "Added",
  suspect: "Loses accuracy",
  unchecked: "Unchecked",
  fused: "Fused",
  same: "The same",
  ignored: "Ignored",
};

export function Sign({ verdict, label = VERDICTS[verdict] }: { verdict: Verdict; label?: string }) {
  return (
    <svg class={`nl-sign nl-is-${verdict}`} viewBox="0 0 16 16" role="img" aria-label={label}>
      <path d={SIGNS[verdict]} />
    </svg>
  );
}

const withFullStop = (text: string) => (/[.?!]$/.test(text) ? text : `${text}.`);

/** A finding about a row or an output, in the colour of its sign. */
export function SignedCallout({
  verdict,
  title,
  reason,
}: {
  verdict: Verdict;
  title: string;
  reason: string;
}) {
  return (
    <div class={`nl-callout nl-is-${verdict}`}>
      <Sign verdict={verdict} />
      <div>
        <b>{reason ? `${title}:` : `${title}.`}</b> {reason && withFullStop(reason)}
      </div>
    </div>
  );
}

export const arrowed = ([left, right]: Both<string>) =>
  left && right && left !== right ? `${left} → ${right}` : left || right;

export const titleOf = (row: Row) => arrowed(row.names) || arrowed(row.ops) || "The model";

export function gistOf({ changes, ops, unchecked }: Row): string {
  const others = changes.filter((name) => name !== "operator");
  return [others.join(", "), unchecked && `${unchecked} unchecked`, arrowed(ops)].filter(Boolean).join(" · ");
}

export function formatDecibels(ratio: Decibels | null): string {
  if (ratio === null) return "not measured";
  const number = Number(ratio);
  if (number === Infinity) return "exact";
  return `${number === -Infinity ? "-∞" : number.toFixed(1)} dB`.replace("-", "−");
}
