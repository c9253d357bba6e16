/** The accuracy figures of one match, from running both models. */

import type { ComponentChildren } from "preact";
import type { AccuracyDetails, Figures, SharedHistograms } from "../protocol";
import { formatExact, formatReal } from "../ui/format";
import { Section } from "../ui/inspector/blocks";
import { Bars, useCountScale } from "../ui/inspector/charts";
import { Name } from "../ui/widgets/controls";
import type { Both } from "./sides";
import { formatDecibels, SignedCallout } from "./words";

export function FiguresTable({
  title,
  rows,
}: {
  title: string;
  rows: [ComponentChildren, Figures | null][];
}) {
  return (
    <table class="nl-weights" aria-label={title}>
      <thead>
        <tr>
          <th scope="col">{title}</th>
          <th scope="col">Signal to noise</th>
          <th scope="col">Cosine</th>
          <th scope="col">Largest error</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(([heading, figures], place) => (
          <tr key={place}>
            <th scope="row">{heading}</th>
            {figures ? (
              <>
                <td>
                  <b>{formatDecibels(figures.snr)}</b>
                </td>
                <td>{figures.cosine}</td>
                <td>{figures.maxError}</td>
              </>
            ) : (
              <td colSpan={3} class="nl-summary">
                not measured
              </td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Why a layer loses accuracy. */
export function Loss({ accuracy: { cause }, isSuspect }: { accuracy: AccuracyDetails; isSuspect: boolean }) {
  if (isSuspect)
    return <SignedCallout verdict="suspect" title="It loses more than its storage explains" reason={cause} />;
  return cause ? <p class="nl-remark">Cause of its error: {cause}</p> : null;
}

function BothHistograms({ histograms, values }: { histograms: SharedHistograms; values: Both<string> }) {
  const { low, high, counts } = histograms;
  const [left, right] = counts;
  // If one side's values fall into a few bins, a linear scale would flatten the other side's bars.
  const peaks = counts.map((side) => Math.max(...side));
  const { heightOf, toggle, isLogarithmic } = useCountScale(
    counts.flat(),
    Math.max(...peaks) > 4 * Math.min(...peaks),
  );
  const edge = (bin: number) => formatReal(low + (bin / left.length) * (high - low));
  return (
    <Section title={`Output values${isLogarithmic ? ", log scale" : ""}`} tools={toggle}>
      <Bars
        label={`Histograms of both sides, from ${formatReal(low)} to ${formatReal(high)}`}
        spans={left.map((count) => [0, heightOf(count)])}
        outline={right.map(heightOf)}
        zero={{ x: -low / (high - low) }}
        ends={[formatReal(low), formatReal(high)]}
        describe={(bin) =>
          `${edge(bin)} to ${edge(bin + 1)}: left ${formatExact(left[bin])}, right ${formatExact(right[bin])}`
        }
      />
      <p class="nl-series">
        <i class="nl-as-bars" /> Left <Name>{values[0]}</Name>
        <i class="nl-as-outline" /> Right <Name>{values[1]}</Name>
      </p>
    </Section>
  );
}

export function Accuracy({ accuracy }: { accuracy: AccuracyDetails }) {
  const { accumulated, alone, expectedSnr, unmeasured, histograms, values } = accuracy;
  const heading = (title: string, meaning: string) => (
    <span>
      <span>
        {title}
        <small>{meaning}</small>
      </span>
    </span>
  );
  const explained =
    expectedSnr === null ? "given equal inputs" : `storage explains ${formatDecibels(expectedSnr)}`;
  return (
    <>
      <FiguresTable
        title="Accuracy"
        rows={[
          [heading("Alone", explained.replace("exact", "no loss")), alone],
          [heading("Accumulated", "with earlier errors"), accumulated],
        ]}
      />
      {unmeasured && <p class="nl-remark">Not measured: {unmeasured}</p>}
      {histograms && histograms.counts[0].length > 0 && (
        <BothHistograms key={values.join()} histograms={histograms} values={values} />
      )}
    </>
  );
}
