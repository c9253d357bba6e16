import { useId, useLayoutEffect, useMemo } from "preact/hooks";
import { isSamePart, nodeOf } from "../../graph/parts";
import type { Layers, Link } from "../../protocol";
import { useAnswer, useChrome, useViewer } from "../chrome";
import { formatExact, plural } from "../format";
import { AreaHeader } from "../widgets/Area";
import { Callout, Name, Pending, Swatch } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { useRows } from "../widgets/rows";
import { type SearchedGraph, useSearchedGraphs } from "./matches";
import { type Result, resultsOf } from "./results";
import { EXAMPLES } from "./syntax";

const ROW_HEIGHT = 42;
const MAX_NAMED = 3;

function layerLink(layers: Layers, node: number, reason?: string): Link {
  const [op, colour] = layers.ops[layers.op[node]];
  const detail = [op, reason ?? layers.shapes[layers.shape[node]]].filter(Boolean).join(" · ");
  return { part: { kind: "node", node }, name: layers.name[node] || op, detail, colour };
}

function ResultRow({ result: { graph, part, link, reason } }: { result: Result }) {
  const scene = useViewer().stage.scene.value;
  const { data, isStale } = useAnswer("layers", link ? null : { graph });
  const shown = link ?? (data && !isStale && layerLink(data, nodeOf(part) ?? 0, reason?.()));
  if (!shown) return null;
  const place =
    graph === scene?.graph ? "" : `in ${scene?.model.graphs[graph].name || `graph ${graph + 1}`} · `;
  return (
    <>
      <Swatch colour={shown.colour ?? "data"} />
      <Name>{shown.name}</Name>
      <small class="nl-clip">{place + shown.detail}</small>
    </>
  );
}

/** A note naming the top-level graphs that were not searched, such as other phases and signatures. */
function Unsearched({ searched }: { searched: SearchedGraph[] }) {
  const covered = new Set(searched.map(({ graph }) => graph));
  const graphs = useViewer().stage.scene.value?.model.graphs ?? [];
  const names = graphs.flatMap(({ name, parent }, graph) =>
    parent === null && !covered.has(graph) ? name : [],
  );
  if (!names.length) return null;
  const listed = names.slice(0, MAX_NAMED).join(", ") + (names.length > MAX_NAMED ? ", …" : "");
  return (
    <small class="nl-unsearched">
      Not searched: {plural(names.length, "other graph")} ({listed}).
    </small>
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
  const { graphs, error: failure } = useSearchedGraphs(true);
  const { results, error = failure } = useMemo(
    () => (graphs ? resultsOf(graphs, query.value) : {}),
    [graphs, query.value],
  );
  const [shown, selection, count] = [viewer.graph.id.value, viewer.stage.selection.value, results?.length];
  const isSelected = ({ graph, part }: Result) =>
    graph === shown &&
    (part?.kind === "node" ? part.node === nodeOf(selection) : isSamePart(part, selection));
  const active = useMemo(() => results?.findIndex(isSelected) ?? -1, [results, shown, selection]);
  const activate = (row: number) => {
    const { graph, part } = results?.[row] ?? {};
    if (graph !== undefined && part) void viewer.tabs.showGraph(graph, part);
  };
  const rows = useRows({ count: count ?? 0, rowHeight: ROW_HEIGHT, active, activate });
  useLayoutEffect(() => {
    const here = results?.flatMap(({ graph, part }) =>
      graph === shown && part?.kind === "node" ? part.node : [],
    );
    viewer.stage.matches.value = here ?? null;
    if (active < 0) rows.rewind();
    return () => {
      viewer.stage.matches.value = null;
    };
  }, [viewer, results, shown]);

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
              {results && <ResultRow result={results[row]} />}
            </div>
          ))}
        </div>
      </div>
      {results && graphs && <Unsearched searched={graphs} />}
    </>
  );
}
