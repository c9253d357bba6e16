import { useComputed, useSignal } from "@preact/signals";
import { formatExact } from "../ui/format";
import { TextButton } from "../ui/inspector/blocks";
import { Name, Segments } from "../ui/widgets/controls";
import { Icon } from "../ui/widgets/Icon";
import { useRows } from "../ui/widgets/rows";
import { LISTS } from "./lists";
import type { Pair } from "./pair";
import { ratioOf, verdictsOf } from "./sides";
import { formatDecibels, gistOf, Sign, titleOf, VERDICTS } from "./words";

const ROW_HEIGHT = 44;

function Entry({ pair, id }: { pair: Pair; id: number }) {
  const row = pair.rows[id];
  const [verdict, ...others] = verdictsOf(row);
  const { first, run } = pair.comparison;
  const isRanked = pair.list.value === "Losses";
  const isFirst = id === first && pair.list.value !== "Moved";
  const note = isRanked ? id === run?.ranking[0] && "Loses most" : isFirst && "First difference";
  // The ranking uses each layer's own loss if it was measured, and the accumulated loss otherwise.
  const measure = !isRanked ? pair.measure.value : ratioOf(row, "alone") === null ? "accumulated" : "alone";
  const ratio = ratioOf(row, measure);
  return (
    <>
      <Sign verdict={verdict} />
      <Name>{titleOf(row)}</Name>
      <span class="nl-first">
        {note}
        {others.map((other) => (
          <Sign key={other} verdict={other} />
        ))}
      </span>
      <div class="nl-gist">
        <small class="nl-clip">{gistOf(row)}</small>
        {ratio === null && row.moved && (
          <small>
            <b>{row.moved}</b>
          </small>
        )}
        {ratio !== null && (
          <small>
            <b>{formatDecibels(ratio)}</b> {measure}
          </small>
        )}
      </div>
    </>
  );
}

/** The current list of the diff's rows, with a filter. */
export function RowList({ pair, onPick }: { pair: Pair; onPick(): void }) {
  const filter = useSignal("");
  const listed = useComputed(() => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const ids = pair.lists.get(pair.list.value) ?? [];
    if (!words.length) return ids;
    return ids.filter((id) => {
      const row = pair.rows[id];
      const verdicts = verdictsOf(row).map((verdict) => VERDICTS[verdict]);
      const text = [...row.names, ...row.ops, ...row.changes, row.unchecked, ...verdicts]
        .join(" ")
        .toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }).value;
  const active = listed.indexOf(pair.chosen.value ?? -1);
  const rows = useRows({
    count: listed.length,
    rowHeight: ROW_HEIGHT,
    active,
    activate: (place) => void pair.choose(listed[place]),
  });
  return (
    <section class="nl-area nl-matches" aria-label="Matches">
      <header class={`nl-area-header${pair.lists.size > 2 ? " nl-two-lines" : ""}`}>
        <Segments
          label="Rows"
          choices={[...pair.lists.keys()]}
          value={pair.list.value}
          onChange={(picked) => pair.showList(picked)}
        />
        <label class="nl-field">
          <Icon name="search" />
          <input
            aria-label="Filter"
            placeholder="Filter"
            spellcheck={false}
            value={filter}
            onInput={({ currentTarget }) => (filter.value = currentTarget.value)}
            onKeyDown={(event) => {
              if (event.key === "Enter" && listed.length)
                void pair.choose(listed[(active + 1) % listed.length]);
              else rows.onKeyDown(event);
            }}
          />
          {filter.value && <small>{formatExact(listed.length)}</small>}
        </label>
      </header>
      <div
        class="nl-scroll"
        role="listbox"
        tabIndex={0}
        aria-label={LISTS[pair.list.value].title}
        aria-activedescendant={rows.activeId}
        onKeyDown={rows.onKeyDown}
        onClick={() => listed.length && onPick()}
        {...rows.scrollerProps}
      >
        <div class="nl-rows" style={rows.spacerStyle}>
          {rows.inSight.map((place) => (
            <div
              key={listed[place]}
              class="nl-row nl-match"
              role="option"
              tabIndex={-1}
              {...rows.rowProps(place)}
            >
              <Entry pair={pair} id={listed[place]} />
            </div>
          ))}
        </div>
        {!listed.length && (
          <p class="nl-empty">
            {filter.value ? "Nothing passes the filter." : "The models have no layers."}
            {pair.list.value !== "All" && (
              <TextButton onClick={() => pair.showList("All")}>Look in all layers</TextButton>
            )}
          </p>
        )}
      </div>
    </section>
  );
}
