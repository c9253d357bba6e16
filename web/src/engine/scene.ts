import metrics from "../../../src/netloupe/render/metrics.json";
import { integers, invert, reals, untiled } from "../graph/columns";
import type * as packed from "../protocol";
import type { PackedScene, Part } from "../protocol";
import { type Box, Boxes } from "./boxes";

/** One horizontal strip of a card: a header if it has a fill, and otherwise a row. */
export interface Band {
  role: packed.Band[0];
  top: number;
  height: number;
  fill: string;
  left: string;
  right: string;
  member: number;
  slot: number;
}

/** A card's appearance. Many cards share one face. */
export interface Face {
  kind: packed.Face[0];
  width: number;
  height: number;
  bands: Band[];
}

export interface Stub {
  box: Box;
  text: string;
  edges: number[];
  outgoing: boolean;
  route: number;
}

export interface Frame {
  box: Box;
  title: Box;
  text: string;
  note: string;
  group: number;
}

const boxOf = ([x, y, width, height]: packed.Box): Box => ({ x, y, width, height });

function faceOf([kind, width, height, strips]: packed.Face): Face {
  let top = 0;
  const bands = strips.map(([role, height, fill, left, right, member, slot]) => {
    top += height;
    return { role, top: top - height, height, fill, left, right, member, slot };
  });
  return { kind, width, height, bands };
}

/** A laid-out graph, ready to be drawn and searched. It never changes. */
export class Scene {
  readonly model;
  readonly graph;
  /** Identifies the model, revision and graph. Scenes with the same subject use the same ids for parts. */
  readonly subject;
  readonly folds;
  readonly warning;
  readonly horizontal;
  readonly provisional;
  readonly convertible;
  readonly bounds: Box;
  readonly start;
  readonly copySets;
  readonly faces: Face[];
  readonly cards;
  readonly edges;
  readonly routes;
  readonly labels;
  readonly stubs: Stub[];
  readonly frames: Frame[];
  /** Each node's card. For a node without one, this is -2 - card, where card is the nearest one. */
  readonly nodeCards;
  /** For each value, the value whose edge carries it, and the node that writes it or -1. */
  readonly valueLines;
  readonly valueNodes;
  readonly cardBoxes;
  readonly routeBoxes;
  readonly labelBoxes;
  /** Cards and frames by group id. */
  readonly groupCards = new Map<number, number>();
  readonly groupFrames = new Map<number, Frame>();
  readonly edgesFrom;
  readonly edgesInto;
  readonly edgesOfValue;
  private readonly outgoingStubs = new Map<number, Stub>();

  constructor({ model, graph, folds, provisional, picture, convertible }: PackedScene) {
    const { cards, edges, routes, labels } = picture;
    this.model = model;
    this.graph = graph;
    this.subject = `${model.id}/${model.revision}/${graph}`;
    this.folds = folds;
    this.warning = picture.warning;
    this.horizontal = picture.horizontal;
    this.provisional = provisional;
    this.convertible = convertible;
    this.bounds = boxOf([0, 0, picture.width, picture.height]);
    this.start = picture.start;
    this.copySets = picture.copySets;
    this.faces = picture.faces.map(faceOf);
    this.cards = {
      faces: integers(cards.faces),
      xs: reals(cards.xs),
      ys: reals(cards.ys),
      ids: integers(cards.ids),
      frames: integers(cards.frames),
      starts: integers(cards.starts),
      members: integers(cards.members),
    };
    this.edges = {
      sources: integers(edges.sources),
      targets: integers(edges.targets),
      values: integers(edges.values),
    };
    this.routes = {
      starts: integers(routes.starts),
      ends: integers(routes.ends),
      xs: untiled(routes.xs),
      ys: untiled(routes.ys),
    };
    this.labels = {
      values: integers(labels.values),
      texts: integers(labels.texts),
      xs: untiled(labels.xs),
      ys: untiled(labels.ys),
      table: labels.table,
    };
    this.stubs = picture.stubs.map(([box, text, edges, outgoing, route]) => ({
      box: boxOf(box),
      text,
      edges,
      outgoing,
      route,
    }));
    this.frames = picture.frames.map(([box, title, text, note, group]) => ({
      box: boxOf(box),
      title: boxOf(title),
      text,
      note,
      group,
    }));
    this.nodeCards = integers(picture.nodeCards);
    this.valueLines = integers(picture.valueLines);
    this.valueNodes = integers(picture.valueNodes);
    this.cardBoxes = this.indexCards();
    this.routeBoxes = this.indexRoutes();
    this.labelBoxes = this.indexLabels();
    for (const frame of this.frames) this.groupFrames.set(frame.group, frame);
    for (const stub of this.stubs) if (stub.outgoing) this.outgoingStubs.set(stub.route, stub);
    this.edgesFrom = invert(this.edges.sources, this.cardBoxes.count);
    this.edgesInto = invert(this.edges.targets, this.cardBoxes.count);
    this.edgesOfValue = invert(this.edges.values, this.valueLines.length);
  }

  private indexCards(): Boxes {
    const { xs, ys, ids } = this.cards;
    const boxes = new Boxes(xs.length);
    for (let card = 0; card < xs.length; card++) {
      const face = this.face(card);
      boxes.set(card, xs[card], ys[card], xs[card] + face.width, ys[card] + face.height);
      if (face.kind === "group") this.groupCards.set(ids[card], card);
    }
    return boxes;
  }

  private indexRoutes(): Boxes {
    const { starts, ends, xs, ys } = this.routes;
    const boxes = new Boxes(starts.length);
    for (let route = 0; route < starts.length; route++) {
      let left = Infinity;
      let top = Infinity;
      let right = -Infinity;
      let bottom = -Infinity;
      for (let i = starts[route]; i < ends[route]; i++) {
        left = Math.min(left, xs[i]);
        right = Math.max(right, xs[i]);
        top = Math.min(top, ys[i]);
        bottom = Math.max(bottom, ys[i]);
      }
      boxes.set(route, left, top, right, bottom);
    }
    return boxes;
  }

  private indexLabels(): Boxes {
    const { xs, ys, texts, table } = this.labels;
    const boxes = new Boxes(xs.length);
    for (let i = 0; i < xs.length; i++)
      boxes.set(i, xs[i], ys[i], xs[i] + table[texts[i]][1], ys[i] + metrics.label_height);
    return boxes;
  }

  face(card: number): Face {
    return this.faces[this.cards.faces[card]];
  }

  /** The nodes that a card's bands refer to. A folded group has only its first. */
  members(card: number): Int32Array {
    return this.cards.members.subarray(this.cards.starts[card], this.cards.starts[card + 1]);
  }

  /** The card that stands for a node, or is nearest to it; -1 if there is none. */
  cardOf(node: number): number {
    const card = this.nodeCards[node] ?? -1;
    return card < 0 ? -2 - card : card;
  }

  /** The edges that a route draws: its own edge, or all the edges that leave by its outgoing stub. */
  edgesOfRoute(route: number): number[] {
    return this.outgoingStubs.get(route)?.edges ?? [route];
  }

  /** The part that a click on a card, or on one of its bands, selects. */
  partOf(card: number, band?: Band): Part {
    const members = this.members(card);
    if (this.face(card).kind === "group") return { kind: "group", group: this.cards.ids[card] };
    if (this.face(card).kind === "tensor") return { kind: "tensor", node: null, slot: this.cards.ids[card] };
    if (!members.length) return { kind: "value", value: this.cards.ids[card] };
    const node = members[band?.member ?? 0];
    return band?.role === "tensor" ? { kind: "tensor", node, slot: band.slot } : { kind: "node", node };
  }

  /** The card that shows a part or has it folded inside; -1 for an edge, a frame or a part that is not drawn. */
  cardOfPart(part: Part): number {
    if (part.kind === "group") return this.groupCards.get(part.group) ?? -1;
    if (part.kind === "tensor" && part.node === null) {
      // Tensors have cards only in a graph without layers, and then they are its only cards.
      return this.nodeCards.length || part.slot >= this.cardBoxes.count ? -1 : part.slot;
    }
    if (part.kind !== "value") return this.cardOf(part.node ?? -1);
    return this.edgesOfPart(part).length ? -1 : this.cardOfValue(part.value);
  }

  private cardOfValue(value: number): number {
    const writer = this.cardOf(this.valueNodes[value] ?? -1);
    if (writer >= 0) return writer;
    return this.cards.ids.findIndex((id, card) => id === value && !this.members(card).length);
  }

  /** The edges that carry a value, or that meet the card of any other part. */
  edgesOfPart(part: Part): number[] {
    if (part.kind === "value") return [...this.edgesOfValue(this.valueLines[part.value] ?? -1)];
    const card = this.cardOfPart(part);
    return [...this.edgesInto(card), ...this.edgesFrom(card)];
  }

  /** Whether a group has to be unfolded for a part to be seen. */
  hides(part: Part): boolean {
    if (part.kind === "group") return !this.boxOfPart(part);
    const card = this.cardOfPart(part);
    return card >= 0 && this.face(card).kind === "group";
  }

  /** The box to scroll to for a part: its card or frame, or the card that its edge starts from. */
  boxOfPart(part: Part): Box | null {
    const frame = part.kind === "group" && this.groupFrames.get(part.group);
    if (frame) return frame.box;
    let card = this.cardOfPart(part);
    if (card < 0 && part.kind === "value") card = this.edges.sources[this.edgesOfPart(part)[0]] ?? -1;
    return card < 0 ? null : this.cardBoxes.get(card);
  }
}
