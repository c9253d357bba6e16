import { useMemo } from "preact/hooks";
import type { Form, Link, SearchIndex } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { type Haystack, parse, QueryError, select, type Term } from "./query";

export interface Matches {
  /** The indices of the matches. Undefined while the query is empty or invalid, or the layers are still loading. */
  found?: number[];
  terms: Term[];
  error?: string;
}

export function matchesIn(haystack: Haystack, query: string): Matches {
  try {
    const terms = parse(query);
    return { terms, found: terms.length ? select(terms, haystack) : undefined };
  } catch (error) {
    if (error instanceof QueryError) return { terms: [], error: error.message };
    throw error;
  }
}

/** Makes rows other than layers searchable, given a function for each of their fields. */
export function rowHaystack<Row>(
  rows: Row[],
  fields: Record<string, (row: Row) => Form | null | undefined>,
): Haystack {
  const readers = new Map(Object.entries(fields));
  return {
    count: rows.length,
    fieldNames: Object.keys(fields),
    forms(row, field) {
      const form = readers.get(field)?.(rows[row]) ?? null;
      return form === null ? undefined : [form];
    },
  };
}

export const TYPE_FIELDS = {
  shape: ({ detail }: Link) => detail.split(" ")[0],
  dtype: ({ detail }: Link) => detail.split(" ")[1],
};

export interface SearchedGraph {
  graph: number;
  haystack: Haystack;
  /** The inputs and weights that belong to no layer. */
  others: Link[];
}

function searchedGraphs({ own, shared, graphs }: SearchIndex): SearchedGraph[] {
  const maps = shared.map((fields) => new Map(Object.entries<Form[]>(JSON.parse(fields))));
  const fieldNames = new Set(maps.flatMap((fields) => [...fields.keys()]));
  return graphs.map(({ graph, layers, others }) => {
    const forms = (layer: number, field: string) => {
      const [place, ownForms] = layers[layer];
      const found = own.includes(field) ? ownForms[own.indexOf(field)] : maps[place].get(field);
      return found?.length ? found : undefined;
    };
    return { graph, others, haystack: { count: layers.length, fieldNames, forms } };
  });
}

/** The graphs to search: the top-level graph that contains the displayed one, and all that its layers call. */
export function useSearchedGraphs(isWanted: boolean): { graphs?: SearchedGraph[]; error?: string } {
  const { stage, graph } = useViewer();
  const entries = stage.scene.value?.model.graphs ?? [];
  let outermost = graph.id.value;
  for (let up: number | null = outermost; up !== null; up = entries[up]?.parent ?? null) outermost = up;
  const { data, error, isStale } = useAnswer("index", isWanted ? { graph: outermost } : null);
  return {
    error,
    graphs: useMemo(() => (data && !isStale ? searchedGraphs(data) : undefined), [data, isStale]),
  };
}

/** The layers of the displayed graph that match a query. */
export function useMatches(query: string, isWanted: boolean): Matches {
  const shown = useViewer().graph.id.value;
  const { graphs, error } = useSearchedGraphs(isWanted);
  const haystack = graphs?.find(({ graph }) => graph === shown)?.haystack;
  return useMemo(
    () => (haystack ? matchesIn(haystack, query) : { terms: [], error }),
    [haystack, query, error],
  );
}
