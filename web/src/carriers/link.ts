/** A bookmark as the fragment of a URL: #model=1&graph=0&folds=auto,3,7&select=node,12&at=12,0,40,1 */

import type { Bookmark, Part } from "../store/types";

const isId = (value: number) => Number.isSafeInteger(value) && value >= 0;

function partText(part: Part): string {
  if (part.kind === "tensor") return `tensor,${part.slot}${part.node === null ? "" : `,${part.node}`}`;
  return `${part.kind},${part.kind === "node" ? part.node : part.kind === "value" ? part.value : part.group}`;
}

function partFrom(kind: string, [id, node]: number[]): Part | undefined {
  if (!isId(id)) return undefined;
  if (kind === "node") return { kind, node: id };
  if (kind === "value") return { kind, value: id };
  if (kind === "group") return { kind, group: id };
  return kind === "tensor" ? { kind, slot: id, node: isId(node) ? node : null } : undefined;
}

export function fragmentOf({ model, graph, folds, selection, place }: Bookmark): string {
  const fields = {
    model,
    graph,
    folds: folds && [folds.base, ...folds.flipped].join(),
    select: selection && partText(selection),
    at:
      place &&
      [place.node, Math.round(place.x), Math.round(place.y), Number(place.scale.toPrecision(4))].join(),
  };
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `${name}=${value}`).join("&");
}

/** Whatever makes no sense is passed over. */
export function bookmarkFrom(fragment: string): Bookmark {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const field = (name: string): [string, number[]] => {
    const [first, ...rest] = (fields.get(name) ?? "").split(",");
    return [first, rest.map(Number)];
  };
  const graph = Number(fields.get("graph") || Number.NaN);
  const [base, flipped] = field("folds");
  const [node, [x, y, scale]] = field("at");
  return {
    model: fields.get("model") || undefined,
    graph: isId(graph) ? graph : undefined,
    folds:
      base === "auto" || base === "open" || base === "none" || base === "all"
        ? { base, flipped: flipped.filter(isId) }
        : undefined,
    selection: partFrom(...field("select")),
    place: Number.isFinite(x + y + scale) && scale > 0 ? { node: Number(node), x, y, scale } : undefined,
  };
}
