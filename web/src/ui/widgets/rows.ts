/** A virtualised list: only the visible rows are rendered, and the keys move one active row. */

import { useSignal } from "@preact/signals";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

const SPARE_ROWS = 6;

interface RowOptions {
  count: number;
  rowHeight: number;
  /** The active row, or -1 for none. It is scrolled into view when it changes. */
  active: number;
  activate(row: number): void;
  /** The height of a header that sticks to the top. */
  inset?: number;
}

export function useRows({ count, rowHeight, active, activate, inset = 0 }: RowOptions) {
  const scroller = useRef<HTMLDivElement>(null);
  const view = useSignal({ top: 0, height: 0 });
  const id = useId();
  const measure = () => {
    if (scroller.current)
      view.value = { top: scroller.current.scrollTop, height: scroller.current.clientHeight };
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || active < 0) return;
    const [top, room] = [active * rowHeight, element.clientHeight - inset - rowHeight];
    const nearest = Math.min(top, Math.max(element.scrollTop, top - room));
    element.scrollTop = Math.abs(nearest - element.scrollTop) > 2 * rowHeight ? top - room / 2 : nearest;
    measure();
  }, [active]);

  const { top, height } = view.value;
  const perPage = Math.ceil(height / rowHeight);
  const first = Math.max(0, Math.min(Math.floor(top / rowHeight), count - perPage) - SPARE_ROWS);
  const end = Math.min(count, first + perPage + 2 * SPARE_ROWS);
  return {
    inSight: Array.from({ length: end - first }, (_, offset) => first + offset),
    scrollerProps: { ref: scroller, onScroll: measure },
    spacerStyle: { height: `${count * rowHeight}px` },
    activeId: active >= first && active < end ? `${id}-${active}` : undefined,
    rowProps: (row: number) => ({
      id: `${id}-${row}`,
      "aria-selected": row === active,
      style: { top: `${row * rowHeight}px`, height: `${rowHeight}px` },
      onClick: () => activate(row),
    }),
    rewind: () => scroller.current?.scrollTo({ top: 0 }),
    onKeyDown(event: KeyboardEvent) {
      const page = Math.max(1, perPage - 2);
      const steps: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
      if (!(event.target instanceof HTMLInputElement)) Object.assign(steps, { Home: -count, End: count });
      if (!(event.key in steps) || event.shiftKey || !count) return;
      event.preventDefault();
      activate(Math.max(0, Math.min(count - 1, active + steps[event.key])));
    },
  };
}
