/** Columns of numbers, which arrive little-endian and in base64. */

import type { TiledColumn } from "../protocol";

export function bytesOf(base64: string): Uint8Array<ArrayBuffer> {
  const native = Uint8Array as { fromBase64?: (text: string) => Uint8Array<ArrayBuffer> };
  if (native.fromBase64) return native.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

export const integers = (column: string) => new Int32Array(bytesOf(column).buffer);
export const reals = (column: string) => new Float64Array(bytesOf(column).buffer);

/** Expands a column of coordinates that is encoded as shifted repeats of a few patterns. */
export function untiled(column: TiledColumn): Float64Array {
  const [numbers, offsets] = [reals(column.numbers), reals(column.offsets)];
  const [starts, picks] = [integers(column.starts), integers(column.picks)];
  const all = new Float64Array(picks.reduce((sum, pick) => sum + starts[pick + 1] - starts[pick], 0));
  let at = 0;
  for (let tile = 0; tile < picks.length; tile++) {
    const end = starts[picks[tile] + 1];
    for (let i = starts[picks[tile]]; i < end; i++) all[at++] = numbers[i] + offsets[tile];
  }
  return all;
}

/** For each key below `count`, the indices at which it occurs in `keys`. Built on first use. */
export function invert(keys: Int32Array, count: number): (key: number) => Int32Array {
  let starts: Int32Array | undefined;
  let indices: Int32Array;
  return (key) => {
    if (!starts) {
      starts = new Int32Array(count + 1);
      indices = new Int32Array(keys.length);
      for (const each of keys) starts[each]++;
      for (let i = 0; i < count; i++) starts[i + 1] += starts[i];
      for (let i = keys.length - 1; i >= 0; i--) indices[--starts[keys[i]]] = i;
    }
    return key >= 0 && key < count ? indices.subarray(starts[key], starts[key + 1]) : indices.subarray(0, 0);
  };
}
