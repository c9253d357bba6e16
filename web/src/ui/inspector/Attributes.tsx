/** A layer's attributes, with the explanation of each as a tooltip or, on request, under its row. */

import { useSignal } from "@preact/signals";
import type { AttributeRow } from "../../protocol";
import { useAnswer, useChrome } from "../chrome";
import { plural } from "../format";
import { LongText, Section, TextButton } from "./blocks";

const FEW_DEFAULTS = 4;

function useExplanations(op: string | null): Map<string, string> {
  const { data, isStale } = useAnswer("operator", op === null ? null : { op, withManual: false });
  // A stale answer is about the previous layer's operator, where the same name may mean something else.
  return new Map(isStale ? [] : data?.attributes.map(({ name, summary }) => [name, summary]));
}

/** The table of attributes. `op` is null for an operator that is in no catalogue. */
export function Attributes({ op, attributes }: { op: string | null; attributes: AttributeRow[] }) {
  const { showsDefaults } = useChrome();
  const showsExplanations = useSignal(false);
  const explanations = useExplanations(attributes.length ? op : null);
  if (!attributes.length) return null;
  const stated = attributes.filter(({ isStated }) => isStated);
  const unstated = attributes.length - stated.length;
  const canHide = unstated > FEW_DEFAULTS;
  const rows = canHide && !showsDefaults.value ? stated : attributes;
  const tools = (
    <div class="nl-attribute-tools">
      {rows.some(({ name }) => explanations.get(name)) && (
        <TextButton onClick={() => (showsExplanations.value = !showsExplanations.value)}>
          {showsExplanations.value ? "Hide help" : "Explain"}
        </TextButton>
      )}
      {canHide && (
        <TextButton onClick={() => (showsDefaults.value = !showsDefaults.value)}>
          {showsDefaults.value ? "Hide" : "Show"} {plural(unstated, "default")}
        </TextButton>
      )}
    </div>
  );
  return (
    <Section title="Attributes" tools={tools}>
      <dl class="nl-facts">
        {rows.map(({ name, text, isDefault }) => {
          const explanation = explanations.get(name);
          const tooltip = showsExplanations.value ? undefined : explanation || undefined;
          return (
            <div key={name} class={isDefault ? "nl-default" : undefined}>
              <dt class={tooltip && "nl-explained"} title={tooltip}>
                {name}
              </dt>
              <dd title={isDefault ? "The default" : undefined}>
                <LongText text={text} />
              </dd>
              {showsExplanations.value && explanation && <dd class="nl-explanation">{explanation}</dd>}
            </div>
          );
        })}
      </dl>
    </Section>
  );
}
