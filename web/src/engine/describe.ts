import type { Structure } from "../graph/structure";
import type { Part } from "../protocol";
import type { Hit } from "./hit";
import type { Scene } from "./scene";

export interface Description {
  title: string;
  detail: string;
}

/** A part's name and a line about it, for the tooltip, screen readers and the clipboard. */
export function describe(scene: Scene, structure: Structure, part: Part): Description {
  if (part.kind === "value")
    return { title: structure.valueNames.nameOf(part.value), detail: structure.types[part.value] };
  if (part.kind === "group") {
    const frame = scene.groupFrames.get(part.group);
    const card = scene.groupCards.get(part.group);
    const [, row] = card === undefined ? [] : scene.face(card).bands;
    return { title: structure.groups[part.group].title, detail: frame?.note ?? row?.left ?? "" };
  }
  if (part.kind === "tensor" && part.node === null)
    return { title: structure.looseWeights[part.slot], detail: "" };
  return { title: structure.title(part.node ?? -1), detail: structure.ops[part.node ?? -1] };
}

/** The tooltip's hint about what a click would do, where that is not obvious. */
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
