/** Maps a trace to the cards and edges of a picture. A trace follows layers, so folding changes only its look. */

import type { Structure } from "../graph/structure";
import { DOWNSTREAM, reachOf, type Trace, UPSTREAM } from "../graph/tracing";
import type { Scene } from "./scene";

/** Flags that are nonzero for the nodes, cards and edges in the trace. */
export interface Traced {
  nodes: Uint8Array;
  cards: Uint8Array;
  edges: Uint8Array;
}

export function tracedOf(scene: Scene, structure: Structure, trace: Trace): Traced {
  const { nodes, values } = reachOf(structure, trace);
  const origin = trace.origin.kind === "value" ? trace.origin.value : -1;
  const groups = new Set<number>();
  /** The edges that traced layers read, as keys made of the value and the reader's card. */
  const reads = new Set<number>();
  const readKey = (line: number, card: number) => line * scene.cardBoxes.count + card;
  for (const [node, card] of scene.nodeCards.entries()) {
    if (!nodes[node]) continue;
    for (const group of structure.groupsAround(node)) groups.add(group);
    for (const value of card < 0 ? [] : structure.inputs.valuesOf(node)) {
      if (nodes[node] & UPSTREAM || values[value] & DOWNSTREAM)
        reads.add(readKey(scene.valueLines[value], card));
    }
  }

  const isLit = (card: number): unknown => {
    const [{ kind, bands }, id, members] = [scene.face(card), scene.cards.ids[card], scene.members(card)];
    if (kind === "group") return groups.has(id);
    // Only stacked layers count: a constant that is shown as a row may be in the trace through another reader.
    if (kind === "layer") return bands.some((band) => band.fill && nodes[members[band.member]]);
    if (kind === "tensor") return false;
    if (members.length) return nodes[members[0]];
    return kind === "input" ? values[id] : values[id] & DOWNSTREAM || id === origin;
  };
  const cards = Uint8Array.from(scene.cards.ids, (_, card) => (isLit(card) ? 1 : 0));
  const edges = Uint8Array.from(scene.edges.targets, (card, edge) => {
    const isRead = !scene.members(card).length || reads.has(readKey(scene.edges.values[edge], card));
    return isRead ? cards[card] : 0;
  });
  return { nodes, cards, edges };
}
