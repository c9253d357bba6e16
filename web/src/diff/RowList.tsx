import { useComputed, useSignal } from "@preact/signals";
import { formatExact } from "../ui/format";
import { Name, Segments } from "../ui/widgets/controls";
import { Icon } from "../ui/widgets/Icon";
import { useRows } from "../ui/widgets/rows";
import type { Pair } from "./pair";
import { gistOf, Sign, titleOf } from "./words";

const SCOPES = ["Differences", "All"] as const;
const ROW_HEIGHT = 44;

/** The differences, led by the place where the models first part; or every layer, with its counterpart. */
export function RowList({ pair, onPick }: { pair: Pair; onPick(): void }) {
  const scope = useSignal<(typeof SCOPES)[number]>(pair.differences.length ? "Differences" : "All");
  const filter = useSignal("");
  const listed = useComputed(() => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const ids = scope.value === "All" ? [...pair.rows.keys()] : pair.differences;
    if (!words.length) return ids;
    return ids.filter((id) => {
      const { names, ops, changes, verdict } = pair.rows[id];
      const text = [...names, ...ops, ...changes, verdict].join(" ").toLowerCase();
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
      <header class="nl-area-header">
        <Segments
          label="Rows"
          choices={SCOPES}
          value={scope.value}
          onChange={(picked) => (scope.value = picked)}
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
        aria-label={scope.value === "All" ? "All layers" : "Differences"}
        aria-activedescendant={rows.activeId}
        onKeyDown={rows.onKeyDown}
        onClick={onPick}
        {...rows.scrollerProps}
      >
        <div class="nl-rows" style={rows.spacerStyle}>
          {rows.inSight.map((place) => {
            const row = pair.rows[listed[place]];
            return (
              <div
                key={listed[place]}
                class="nl-row nl-match"
                role="option"
                tabIndex={-1}
                {...rows.rowProps(place)}
              >
                <Sign verdict={row.verdict} />
                <Name>{titleOf(row)}</Name>
                {listed[place] === pair.comparison.first && (
                  <span class="nl-first">They first part here</span>
                )}
                <small class="nl-clip">{gistOf(row)}</small>
              </div>
            );
          })}
        </div>
        {!listed.length && (
          <p class="nl-empty">{filter.value ? "Nothing passes the filter." : "No difference."}</p>
        )}
      </div>
    </section>
  );
}
