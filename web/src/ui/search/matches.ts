import { useMemo } from "preact/hooks";
import type { Form, Link, SearchIndex } from "../../protocol";
import { useAnswer } from "../chrome";
import { type Haystack, parse, QueryError, select, type Term } from "./query";

export interface Matches {
  /** Missing while the query is empty, wrong or waiting for its layers. */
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

/** Rows that are no layers, with a function for each of their fields. */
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

function haystackOf({ own, shared, layers }: SearchIndex): Haystack {
  const maps = shared.map((fields) => new Map(Object.entries<Form[]>(JSON.parse(fields))));
  return {
    count: layers.length,
    fieldNames: new Set(maps.flatMap((fields) => [...fields.keys()])),
    forms(layer, field) {
      const entry = layers[layer];
      const forms = own.includes(field) ? entry[own.indexOf(field) + 1] : maps[entry[0]].get(field);
      return typeof forms === "object" && forms.length ? forms : undefined;
    },
  };
}

/** The layers of the graph on show that match a query. `isWanted` fetches what it takes, ahead of any typing. */
export function useMatches(query: string, isWanted: boolean): Matches & { haystack?: Haystack } {
  const { data, error, isStale } = useAnswer("index", isWanted ? {} : null);
  const haystack = useMemo(() => (data && !isStale ? haystackOf(data) : undefined), [data, isStale]);
  return useMemo(
    () => (haystack ? { haystack, ...matchesIn(haystack, query) } : { terms: [], error }),
    [haystack, query, error],
  );
}
