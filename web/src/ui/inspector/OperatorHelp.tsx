import { useAnswer } from "../chrome";
import { Callout, Pending } from "../widgets/controls";
import { Facts, Section } from "./blocks";
import { Manual } from "./Manual";

export function OperatorHelp({ op, isKnown }: { op: string; isKnown: boolean }) {
  const { data, error } = useAnswer("operator", isKnown ? { op } : null);
  if (!isKnown) {
    return (
      <Callout severity="info">{op} is in no catalogue. A catalogue of your own can describe it.</Callout>
    );
  }
  if (!data) return <Pending error={error} />;
  return (
    <>
      <p class="nl-lede">{data.summary}</p>
      <Facts facts={data.facts} />
      {data.manual && <Manual markdown={data.manual} />}
      {!data.manual && data.attributes.length > 0 && (
        <Section title="Attributes">
          <dl class="nl-help">
            {data.attributes.map(({ name, id, type, default: initial, summary, choices }) => (
              <div key={name}>
                <dt>
                  <b>{name}</b>
                  <small>
                    {[id !== null && `id ${id}`, type, initial && `default ${initial}`]
                      .filter(Boolean)
                      .join(" · ")}
                  </small>
                </dt>
                {summary && <dd>{summary}</dd>}
                {choices.length > 0 && <dd>Values: {choices.join(", ")}</dd>}
              </div>
            ))}
          </dl>
        </Section>
      )}
    </>
  );
}
