/** The matches of Find, in all the graphs that it covers. */

import type { Link, Part } from "../../protocol";
import { matchesIn, rowHaystack, type SearchedGraph, TYPE_FIELDS } from "./matches";
import { fitsText, type Haystack, type Term } from "./query";

export interface Result {
  graph: number;
  part: Part | null;
  /** The row to show, if the result is an input or a weight that belongs to no layer. */
  link?: Link;
  /** The output or weight through which a layer matched, if its name and type did not. */
  reason?(): string | undefined;
}

function reasonFor(haystack: Haystack, layer: number, terms: Term[]): string | undefined {
  const hit = (term: Term, ...fields: string[]) =>
    fields
      .flatMap((field) => haystack.forms(layer, field) ?? [])
      .find((form) => fitsText(String(form), term));
  const term = terms.find((each) => !each.field && !each.negated && !hit(each, "name", "op"));
  return term && hit(term, "writes", "weight", "attribute", "dtype")?.toString();
}

/** The results, graph by graph: inputs and weights that belong to no layer, then layers. An empty query has none. */
export function resultsOf(graphs: SearchedGraph[], query: string): { results?: Result[]; error?: string } {
  const results: Result[] = [];
  for (const { graph, haystack, others } of graphs) {
    const { found, terms, error } = matchesIn(haystack, query);
    if (!found) return { error };
    const loose = matchesIn(rowHaystack(others, { name: ({ name }) => name, ...TYPE_FIELDS }), query).found;
    for (const row of loose ?? []) results.push({ graph, part: others[row].part, link: others[row] });
    for (const node of found)
      results.push({ graph, part: { kind: "node", node }, reason: () => reasonFor(haystack, node, terms) });
  }
  return { results };
}
