// biome-ignore-all lint/a11y/useSemanticElements: a table element can not place its rows freely
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active row

import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import type { Part } from "../../protocol";
import { useViewer } from "../chrome";
import { formatExact, formatShare } from "../format";
import { useLateFocus } from "../widgets/Area";
import { Name, Swatch } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { useRows } from "../widgets/rows";
import { hovering } from "./selection";

const ROW_HEIGHT = 26;

export interface Column {
  title: string;
  /** The column's width, as a CSS grid track size. */
  width: string;
  /** An item's sort key. Null means unknown, and sorts last. */
  value(item: number): string | number | null;
  text?(item: number): string;
  isName?: boolean;
  colour?(item: number): string;
  /** Formats a number. A column that has this function is numeric, and shows bars. */
  format?(value: number | null): string;
  /** The total for computing shares, if it is not the sum of the column. */
  total?: number;
  /** Whether the cells are formulas. Their values then serve only for sorting and bars, and are not shown. */
  hasFormulas?: boolean;
}

export interface TableModel {
  label: string;
  count: number;
  columns: Column[];
  part?(item: number): Part | null;
}

interface Sorting {
  column: number;
  isDescending: boolean;
}

function sorted(items: number[], { value }: Column, isDescending: boolean): number[] {
  const natural = (text: string) => text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"));
  const keyed = items.map((item) => {
    const key = value(item);
    return { item, key: typeof key === "string" ? natural(key) : key };
  });
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === b) return 0;
    if (a === null || b === null) return a === null ? 1 : -1;
    return a < b === isDescending ? 1 : -1;
  });
  return keyed.map(({ item }) => item);
}

function extentOf({ value, format, total: whole }: Column, count: number) {
  let [largest, total] = [0, 0];
  for (let item = 0; format && item < count; item++) {
    largest = Math.max(largest, Number(value(item)));
    total += Number(value(item));
  }
  return { largest, total: whole ?? total };
}

function cellOf(column: Column, item: number, { largest, total }: ReturnType<typeof extentOf>) {
  const value = column.value(item);
  if (!column.format || typeof value === "string") {
    const text = column.text?.(item) ?? String(value);
    const swatch = column.colour && <Swatch colour={column.colour(item)} />;
    return {
      title: text,
      children: [
        swatch,
        column.isName ? (
          <Name key="text">{text}</Name>
        ) : (
          <span key="text" class="nl-clip">
            {text}
          </span>
        ),
      ],
    };
  }
  const children: ComponentChildren = (
    <>
      <span class={value ? undefined : "nl-faint"}>
        {column.text?.(item) ?? (value === 0 ? "–" : column.format(value))}
      </span>
      <span class="nl-bar">{value ? <i style={{ width: `${(100 * value) / largest}%` }} /> : null}</span>
    </>
  );
  if (column.hasFormulas) return { class: "nl-figure nl-formulas", title: column.text?.(item), children };
  return {
    class: "nl-figure",
    title: value ? `${formatExact(value)} (${formatShare(value, total)})` : undefined,
    children,
  };
}

interface TableProps {
  model: TableModel;
  /** The items that pass the filter. By default, all are shown. */
  shown?: number[];
  current: number;
  onMove(item: number): void;
  onPick?(item: number): void;
}

export function Table({ model, shown, current, onMove, onPick }: TableProps) {
  const viewer = useViewer();
  const { columns, count } = model;
  const sorting = useSignal<Sorting | null>(null);
  const items = useMemo(() => {
    const all = shown ?? Array.from({ length: count }, (_, item) => item);
    return sorting.value ? sorted(all, columns[sorting.value.column], sorting.value.isDescending) : all;
  }, [model, shown, sorting.value]);
  const extents = useMemo(() => columns.map((column) => extentOf(column, count)), [model]);
  const active = useMemo(() => items.indexOf(current), [items, current]);
  const activate = (row: number) => onMove(items[row]);
  const rows = useRows({ count: items.length, rowHeight: ROW_HEIGHT, active, activate, inset: ROW_HEIGHT });
  useLateFocus(rows.scrollerProps.ref);
  useLayoutEffect(() => {
    if (sorting.value || shown) rows.rewind();
  }, [sorting.value, shown]);

  /** Cycles a column's sort order. Numbers start descending and text ascending; a third click restores file order. */
  const sortBy = (column: number) => {
    const [now, startsDescending] = [sorting.value, Boolean(columns[column].format)];
    if (now?.column !== column) sorting.value = { column, isDescending: startsDescending };
    else
      sorting.value =
        now.isDescending === startsDescending ? { column, isDescending: !startsDescending } : null;
  };
  const orderOf = (column: number) =>
    sorting.value?.column === column ? (sorting.value.isDescending ? "descending" : "ascending") : undefined;
  return (
    <div
      class="nl-scroll nl-table"
      role="grid"
      aria-label={model.label}
      aria-rowcount={items.length + 1}
      aria-activedescendant={rows.activeId}
      tabIndex={0}
      data-focus
      style={{ "--nl-columns": columns.map(({ width }) => width).join(" ") }}
      onKeyDown={(event) => {
        if (event.key === "Enter" && active >= 0 && event.target === event.currentTarget) onPick?.(current);
        else rows.onKeyDown(event);
      }}
      {...rows.scrollerProps}
    >
      <div role="row" class="nl-heads" aria-rowindex={1}>
        {columns.map(({ title, format }, column) => (
          <div key={title} role="columnheader" aria-sort={orderOf(column)} class={format && "nl-figure-head"}>
            <button type="button" onClick={() => sortBy(column)}>
              <span>{title}</span>
              {orderOf(column) && <Icon name={sorting.value?.isDescending ? "down" : "up"} />}
            </button>
          </div>
        ))}
      </div>
      <div role="rowgroup" class="nl-rows" style={rows.spacerStyle}>
        {rows.inSight.map((row) => (
          <div
            key={row}
            role="row"
            class="nl-row"
            aria-rowindex={row + 2}
            {...rows.rowProps(row)}
            {...hovering(viewer, model.part?.(items[row]) ?? null)}
            {...(onPick && { onClick: () => onPick(items[row]) })}
          >
            {columns.map((column, place) => (
              <div key={column.title} role="gridcell" {...cellOf(column, items[row], extents[place])} />
            ))}
          </div>
        ))}
      </div>
      {!items.length && <p class="nl-empty">{count ? "Nothing matches." : "There are none."}</p>}
    </div>
  );
}
