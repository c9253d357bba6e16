/** How a row is named and signed, in the list and in the details. */

import { CHANGE_SIGNS } from "../engine/signs";
import type { Row, Verdict } from "../protocol";
import type { Both } from "./sides";

const SIGNS: Record<Verdict, string> = { ...CHANGE_SIGNS, same: "M4.5 6.4h7M4.5 9.6h7", ignored: "M8 8v.01" };

export const VERDICTS: Record<Verdict, string> = {
  changed: "Changed",
  removed: "Removed",
  added: "Added",
  fused: "Fused",
  same: "The same",
  ignored: "Ignored",
};

export function Sign({ verdict }: { verdict: Verdict }) {
  return (
    <svg class={`nl-sign nl-is-${verdict}`} viewBox="0 0 16 16" role="img" aria-label={VERDICTS[verdict]}>
      <path d={SIGNS[verdict]} />
    </svg>
  );
}

const arrowed = ([left, right]: Both<string>) =>
  left && right && left !== right ? `${left} → ${right}` : left || right;

export const titleOf = (row: Row) => arrowed(row.names) || arrowed(row.ops) || "The model";

export function gistOf({ changes, ops }: Row): string {
  const others = changes.filter((name) => name !== "operator");
  return [others.join(", "), arrowed(ops)].filter(Boolean).join(" · ");
}
