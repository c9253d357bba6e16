import { useSignal } from "@preact/signals";
import type { ChannelBars, Histogram } from "../../protocol";
import { formatExact, formatReal } from "../format";
import { Section, TextButton } from "./blocks";

interface BarsProps {
  label: string;
  /** The two ends of each bar, from 0 at the bottom to 1 at the top. */
  spans: [number, number][];
  /** The heights of a second series in the same bins, which is drawn as a line. */
  outline?: number[];
  /** Where zero lies, as a share of the width or the height. */
  zero: { x: number } | { y: number };
  ends: [string, string];
  describe(bar: number): string;
}

export function Bars({ label, spans, outline, zero, ends, describe }: BarsProps) {
  const pointed = useSignal<number | null>(null);
  const width = spans.length;
  const gap = width > 80 ? 0.08 : 0.06 + 0.5 / (width + 1);
  const bar = (place: number) =>
    `M${place + gap} ${1 - spans[place][0]}V${1 - spans[place][1]}h${1 - 2 * gap}V${1 - spans[place][0]}z`;
  const point = ({ clientX, currentTarget }: PointerEvent) => {
    const box = (currentTarget as Element).getBoundingClientRect();
    pointed.value = Math.max(0, Math.min(width - 1, Math.floor(((clientX - box.x) / box.width) * width)));
  };
  const current = pointed.value !== null && pointed.value < width ? pointed.value : null;
  const hasZero = Object.values(zero).every((share) => share > 0 && share < 1);
  return (
    <figure class="nl-chart">
      <svg
        viewBox={`0 0 ${width} 1`}
        preserveAspectRatio="none"
        role="img"
        aria-label={label}
        onPointerMove={point}
        onPointerLeave={() => (pointed.value = null)}
      >
        <path class="nl-bars" d={spans.map((_, place) => bar(place)).join("")} />
        {current !== null && <path class="nl-pointed" d={bar(current)} />}
        {outline && (
          <path class="nl-bar-outline" d={`M0 1${outline.map((height) => `V${1 - height}h1`).join("")}V1`} />
        )}
        {hasZero && (
          <path class="nl-zero" d={"x" in zero ? `M${zero.x * width} 0v1` : `M0 ${1 - zero.y}h${width}`} />
        )}
      </svg>
      <figcaption>
        {current === null ? ends.map((end, place) => <span key={place}>{end}</span>) : describe(current)}
      </figcaption>
    </figure>
  );
}

/** The least height of a bar, so that a lone outlier does not vanish. */
const THINNEST = 0.015;

/** The height of a histogram's bar by its count, and the button that makes it linear or logarithmic. */
export function useCountScale(counts: number[], startsLogarithmic = false) {
  const isLogarithmic = useSignal(startsLogarithmic);
  const scale = isLogarithmic.value ? Math.log1p : Number;
  const tallest = scale(Math.max(...counts));
  const toggle = (
    <TextButton onClick={() => (isLogarithmic.value = !isLogarithmic.value)}>
      {isLogarithmic.value ? "Linear scale" : "Log scale"}
    </TextButton>
  );
  return {
    heightOf: (count: number) => count && Math.max(THINNEST, scale(count) / tallest),
    toggle,
    isLogarithmic: isLogarithmic.value,
  };
}

export function HistogramChart({ histogram: { low, high, counts, width, step } }: { histogram: Histogram }) {
  const { heightOf, toggle } = useCountScale(counts);
  const exact = (value: number) => (Number.isSafeInteger(value) ? formatExact(value) : formatReal(value));
  const first = (bin: number) => exact(low + bin * width);
  const last = (bin: number) => exact(bin === counts.length - 1 ? high : low + (bin + 1) * width - step);
  const span = (bin: number) => (width === step ? first(bin) : `${first(bin)} to ${last(bin)}`);
  return (
    <Section title="Distribution" tools={toggle}>
      <Bars
        label={`Histogram from ${exact(low)} to ${exact(high)}`}
        spans={counts.map((count) => [0, heightOf(count)])}
        zero={{ x: (step / 2 - low) / (width * counts.length) }}
        ends={[exact(low), exact(high)]}
        describe={(bin) => `${span(bin)}: ${formatExact(counts[bin])}`}
      />
    </Section>
  );
}

export function ChannelChart({ bars: { count, step, low, high } }: { bars: ChannelBars }) {
  const [bottom, top] = [Math.min(0, ...low), Math.max(0, ...high)];
  const height = (value: number) => (value - bottom) / (top - bottom || 1);
  const describe = (bar: number) => {
    const channels =
      step > 1 ? `Channels ${bar * step}–${Math.min(count, (bar + 1) * step) - 1}` : `Channel ${bar}`;
    return `${channels}: ${formatReal(low[bar])} to ${formatReal(high[bar])}`;
  };
  return (
    <Section title="Range by channel">
      <Bars
        label={`The range of each of ${count} channels`}
        spans={low.map((value, bar) => [
          height(value),
          Math.max(height(high[bar]), height(value) + THINNEST),
        ])}
        zero={{ y: height(0) }}
        ends={["0", formatExact(count - 1)]}
        describe={describe}
      />
    </Section>
  );
}
