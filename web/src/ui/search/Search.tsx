import { useId, useLayoutEffect, useMemo } from "preact/hooks";
import type { Layers } from "../answers";
import { useAnswer, useChrome } from "../chrome";
import { formatExact } from "../format";
import { selectedNode } from "../lists/selection";
import { AreaHeader } from "../widgets/Area";
import { Callout, Pending, Swatch } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { useRows } from "../widgets/rows";
import { useMatches } from "./matches";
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

function Result({ layers, node, reason }: { layers: Layers; node: number; reason?: string }) {
  const [op, colour] = layers.ops[layers.op[node]];
  return (
    <>
      <Swatch colour={colour} />
      <span class="nl-clip">{layers.name[node] || op}</span>
      <small class="nl-clip">
        {[op, reason ?? layers.shapes[layers.shape[node]]].filter(Boolean).join(" · ")}
      </small>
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
  const answer = useAnswer("layers");
  const layers = answer.isStale ? undefined : answer.data;
  const { found, terms, error, haystack } = useMatches(query.value, true);
  const results = (layers && found) ?? [];
  const selected = selectedNode(viewer);
  const active = useMemo(() => results.indexOf(selected), [results, selected]);
  const activate = (row: number) => viewer.reveal({ kind: "node", node: results[row] });
  const rows = useRows({ count: results.length, rowHeight: ROW_HEIGHT, active, activate });
  useLayoutEffect(() => {
    viewer.matches.value = found ?? null;
    if (active < 0) rows.rewind();
    return () => {
      viewer.matches.value = null;
    };
  }, [viewer, found]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing)
      return rows.onKeyDown(event);
    const next = event.shiftKey ? Math.max(active, 0) - 1 : active + 1;
    if (results.length) activate((next + results.length) % results.length);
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
            aria-expanded={results.length > 0}
            aria-activedescendant={rows.activeId}
            aria-invalid={Boolean(error)}
            placeholder="Find layers"
            spellcheck={false}
            autocomplete="off"
            value={query.value}
            onInput={(event) => (query.value = event.currentTarget.value)}
            onKeyDown={onKeyDown}
          />
          <small role="status">
            {found && `${active < 0 ? "" : `${formatExact(active + 1)} of `}${formatExact(found.length)}`}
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
      {!isEmpty && !error && !(found && layers) && <Pending error={answer.error} />}
      {found?.length === 0 && <p class="nl-empty">No layer matches.</p>}
      <div class="nl-scroll" tabIndex={-1} {...rows.scrollerProps}>
        <div id={listId} role="listbox" aria-label="Matching layers" class="nl-rows" style={rows.spacerStyle}>
          {layers &&
            haystack &&
            rows.inSight.map((row) => (
              <div
                key={row}
                role="option"
                tabIndex={-1}
                class="nl-row nl-result"
                aria-posinset={row + 1}
                aria-setsize={results.length}
                {...rows.rowProps(row)}
                onPointerDown={(event) => event.pointerType === "mouse" && event.preventDefault()}
              >
                <Result
                  layers={layers}
                  node={results[row]}
                  reason={reasonFor(haystack, results[row], terms)}
                />
              </div>
            ))}
        </div>
      </div>
    </>
  );
}
