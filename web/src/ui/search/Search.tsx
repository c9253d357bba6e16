import { useId, useLayoutEffect, useMemo } from "preact/hooks";
import type { Layers, Link } from "../../protocol";
import { useAnswer, useChrome, useViewer } from "../chrome";
import { formatExact } from "../format";
import { isSelected, selectedNode } from "../lists/selection";
import { AreaHeader } from "../widgets/Area";
import { Callout, Pending, Swatch } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { useRows } from "../widgets/rows";
import { matchesIn, rowHaystack, TYPE_FIELDS, useMatches } from "./matches";
import { fitsText, type Haystack, type Term } from "./query";
import { EXAMPLES } from "./syntax";

const ROW_HEIGHT = 42;

/** The output or weight by which a layer was found, where its name and type do not tell. */
function reasonFor(haystack: Haystack, layer: number, terms: Term[]): string | undefined {
  const hit = (term: Term, ...fields: string[]) =>
    fields
      .flatMap((field) => haystack.forms(layer, field) ?? [])
      .find((form) => fitsText(String(form), term));
  const term = terms.find((each) => !each.field && !each.negated && !hit(each, "name", "op"));
  return term && hit(term, "writes", "weight", "attribute", "dtype")?.toString();
}

function layerLink(layers: Layers, node: number, reason?: string): Link {
  const [op, colour] = layers.ops[layers.op[node]];
  const detail = [op, reason ?? layers.shapes[layers.shape[node]]].filter(Boolean).join(" · ");
  return { part: { kind: "node", node }, name: layers.name[node] || op, detail, colour };
}

/** The matches as one list: inputs and weights that belong to no layer, then the layers. */
function useResults(query: string) {
  const viewer = useViewer();
  const [layers, index] = [useAnswer("layers", {}), useAnswer("index", {})];
  const { found, terms, error, haystack } = useMatches(query, true);
  const others = useMemo(() => {
    const all = (found && index.data?.others) ?? [];
    const places = matchesIn(rowHaystack(all, { name: ({ name }) => name, ...TYPE_FIELDS }), query).found;
    return places?.map((place) => all[place]) ?? [];
  }, [found]);
  const table = layers.isStale ? undefined : layers.data;
  const node = found?.indexOf(selectedNode(viewer)) ?? -1;
  return {
    found,
    error: error ?? layers.error,
    count: found && table ? others.length + found.length : undefined,
    active: node < 0 ? others.findIndex(({ part }) => isSelected(viewer, part)) : others.length + node,
    at(row: number): Link {
      if (row < others.length || !found || !table || !haystack) return others[row];
      const layer = found[row - others.length];
      return layerLink(table, layer, reasonFor(haystack, layer, terms));
    },
  };
}

function Result({ link: { name, detail, colour } }: { link: Link }) {
  return (
    <>
      <Swatch colour={colour ?? "data"} />
      <span class="nl-clip">{name}</span>
      <small class="nl-clip">{detail}</small>
    </>
  );
}

function Examples({ onPick }: { onPick(query: string): void }) {
  return (
    <div class="nl-examples">
      {EXAMPLES.map(([query, meaning]) => (
        <button key={query} type="button" onClick={() => onPick(query)}>
          <code>{query}</code>
          <small>{meaning}</small>
        </button>
      ))}
    </div>
  );
}

export function SearchPanel() {
  const chrome = useChrome();
  const { viewer, query } = chrome;
  const listId = useId();
  const { found, error, count, active, at } = useResults(query.value);
  const activate = (row: number) => {
    const { part } = at(row);
    if (part) viewer.graph.reveal(part);
  };
  const rows = useRows({ count: count ?? 0, rowHeight: ROW_HEIGHT, active, activate });
  useLayoutEffect(() => {
    viewer.stage.matches.value = found ?? null;
    if (active < 0) rows.rewind();
    return () => {
      viewer.stage.matches.value = null;
    };
  }, [viewer, found]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing)
      return rows.onKeyDown(event);
    const next = event.shiftKey ? Math.max(active, 0) - 1 : active + 1;
    if (count) activate((next + count) % count);
  };
  const isEmpty = !query.value.trim();
  return (
    <>
      <AreaHeader area="side">
        <label class="nl-field">
          <Icon name="search" />
          <input
            data-focus
            role="combobox"
            aria-label="Find"
            aria-controls={listId}
            aria-expanded={Boolean(count)}
            aria-activedescendant={rows.activeId}
            aria-invalid={Boolean(error)}
            placeholder="Find"
            spellcheck={false}
            autocomplete="off"
            value={query.value}
            onInput={(event) => (query.value = event.currentTarget.value)}
            onKeyDown={onKeyDown}
          />
          <small role="status">
            {count !== undefined &&
              `${active < 0 ? "" : `${formatExact(active + 1)} of `}${formatExact(count)}`}
          </small>
        </label>
      </AreaHeader>
      {isEmpty && (
        <Examples
          onPick={(example) => {
            query.value = example;
            chrome.raise("side");
          }}
        />
      )}
      {error && <Callout severity="warning">{error}</Callout>}
      {!isEmpty && !error && count === undefined && <Pending />}
      {count === 0 && <p class="nl-empty">Nothing matches.</p>}
      <div class="nl-scroll" tabIndex={-1} {...rows.scrollerProps}>
        <div id={listId} role="listbox" aria-label="Matches" class="nl-rows" style={rows.spacerStyle}>
          {rows.inSight.map((row) => (
            <div
              key={row}
              role="option"
              tabIndex={-1}
              class="nl-row nl-result"
              aria-posinset={row + 1}
              aria-setsize={count}
              {...rows.rowProps(row)}
              onPointerDown={(event) => event.pointerType === "mouse" && event.preventDefault()}
            >
              <Result link={at(row)} />
            </div>
          ))}
        </div>
      </div>
    </>
  );
}
