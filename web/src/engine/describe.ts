import type { Part } from "../store/types";
import type { Hit } from "./hit";
import type { Scene } from "./scene";
import type { Names } from "./wire";

export interface Description {
  title: string;
  detail: string;
}

/** A part's name and a line about it, for the tooltip, screen readers and the clipboard. */
export function describe(scene: Scene, names: Names, part: Part): Description {
  if (part.kind === "value")
    return { title: names.values[part.value] ?? "", detail: names.types[part.value] ?? "" };
  if (part.kind === "group") {
    const frame = scene.groupFrames.get(part.group);
    const card = scene.groupCards.get(part.group);
    const [header, row] = card === undefined ? [] : scene.face(card).bands;
    return { title: frame?.text ?? header?.left ?? "", detail: frame?.note ?? row?.left ?? "" };
  }
  const card = scene.cardOfPart(part);
  if (part.node === null && card >= 0) return { title: scene.face(card).bands[0].left, detail: "" };
  const node = part.node ?? -1;
  return { title: names.nodes[node] || names.ops[node] || "", detail: names.ops[node] ?? "" };
}

/** What a click there does, where that is not plain to see. */
export function hintFor(scene: Scene, { part, stub, band, sign }: Hit): string {
  if (stub) {
    const readers = stub.edges.length > 1 ? `the first of its ${stub.edges.length} readers` : "its reader";
    return `Click to go to ${stub.outgoing ? readers : "its source"}`;
  }
  if (part.kind === "group")
    return `${sign ? "Click" : "Double-click"} to ${scene.groupCards.has(part.group) ? "unfold" : "fold"}`;
  if (band?.role === "graph") return "Click to open this graph";
  return part.kind === "tensor" ? "Click for values and statistics" : "";
}
