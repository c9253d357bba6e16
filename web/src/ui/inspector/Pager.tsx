import type { Signal } from "@preact/signals";
import { formatExact } from "../format";
import { IconButton } from "../widgets/controls";

/** Buttons and a field for choosing a page, wrapping around at both ends. `page` counts from 0, the display from 1. */
export function Pager({ page, pages, noun }: { page: Signal<number>; pages: number; noun: string }) {
  if (pages < 2) return null;
  const turn = (by: number) => (page.value = (page.value + by + pages) % pages);
  return (
    <div class="nl-pager">
      <IconButton icon="left" label={`Previous ${noun}`} onClick={() => turn(-1)} />
      <input
        class="nl-input"
        inputMode="numeric"
        aria-label={`Number of the ${noun}`}
        style={{ width: `${String(pages).length + 2}ch` }}
        value={page.value + 1}
        onChange={({ currentTarget }) => {
          page.value = Math.max(1, Math.min(pages, Number.parseInt(currentTarget.value, 10) || 1)) - 1;
          currentTarget.value = String(page.value + 1);
        }}
      />
      <small>of {formatExact(pages)}</small>
      <IconButton icon="right" label={`Next ${noun}`} onClick={() => turn(1)} />
    </div>
  );
}
