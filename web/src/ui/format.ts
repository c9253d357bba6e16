/** Formats numbers in the same way as netloupe/model/text.py. */

import type { Figure, Sum } from "../protocol";

type Format = (value: number | null) => string;

function scaled(count: number | null, step: number, units: string[]): string {
  if (count === null) return "?";
  const power = units.findIndex((_, each) => count < 999.5 * step ** each);
  if (power < 0) return `10^${Math.floor(Math.log10(count))}${units[0]}`;
  const value = count / step ** power;
  return value.toFixed(power === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2) + units[power];
}

export const formatCount: Format = (count) => scaled(count, 1000, ["", " k", " M", " G", " T", " P"]);

export const formatBytes: Format = (count) =>
  scaled(count, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);

/** A number with thousands separators. It avoids `toLocaleString`, whose first call takes tens of milliseconds. */
export const formatExact: Format = (count) =>
  count === null ? "?" : String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export function formatSum([value, isComplete, formula]: Sum | Figure, format: Format): string {
  const text = formula || format(value);
  return isComplete ? text : value || formula ? `≥ ${text}` : "?";
}

export function formatReal(value: number, digits = 3): string {
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e9)) return value.toExponential(digits - 1).replace(/\.?0+e/, "e");
  return size >= 1000 ? formatExact(Math.round(value)) : String(Number(value.toPrecision(digits)));
}

export function formatShare(part: number, whole: number): string {
  const percent = (100 * part) / whole;
  return percent < 0.1 ? "< 0.1%" : `${percent.toFixed(percent < 9.95 ? 1 : 0)}%`;
}

export const plural = (count: number, noun: string) =>
  `${formatExact(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The coordinates in a tensor of the element with this flat index. */
export function placeOf(index: number, shape: number[]): number[] {
  let rest = index;
  return shape
    .toReversed()
    .map((length) => {
      const place = rest % length;
      rest = Math.floor(rest / length);
      return place;
    })
    .reverse();
}
