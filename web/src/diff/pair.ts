import { computed, effect, signal, untracked } from "@preact/signals";
import { union } from "../engine/boxes";
import type { Overlay } from "../engine/overlay";
import type { Scene } from "../engine/scene";
import { isChange } from "../engine/signs";
import type { ComparisonOverview, Part, Row } from "../protocol";
import type { Viewer } from "../state/viewer";
import { type ListName, listsOf } from "./lists";
import { type Both, MEASURES, type Measure, otherSide, ratioOf, SIDES, type Side, verdictsOf } from "./sides";
import { formatDecibels } from "./words";

/** Two viewers and their diff: which match is chosen, and which pane the other follows. */
export class Pair {
  readonly rows: Row[];
  /** The non-empty lists, and "All". */
  readonly lists: Map<ListName, number[]>;
  /** The displayed list. */
  readonly list = signal<ListName>("All");
  /** The list that Next and Previous step through: the last one displayed, other than "All". */
  readonly stepped = signal<ListName>("Differences");
  /** Which signal-to-noise ratio colours the graphs. */
  readonly measure = signal<Measure>("alone");
  /** Whether the models were run, and any layer could be measured. */
  readonly hasRatios: boolean;
  readonly showsPlot = signal(true);
  readonly chosen = signal<number | null>(null);
  /** The pane that the user has used last. The other pane follows it. */
  readonly leader = signal<Side>(0);
  /** The pane under the pointer. */
  readonly pointed = signal<Side | null>(null);
  readonly isLinked = signal(true);
  readonly isReady = computed(() => this.viewers.every(({ status }) => status.value === "ready"));
  /** For each side, the row of each node, keyed by "graph/node". */
  private readonly rowsOfNodes: Both<Map<string, number>> = [new Map(), new Map()];

  constructor(
    readonly viewers: Both<Viewer>,
    readonly comparison: ComparisonOverview,
  ) {
    const { rows } = comparison;
    this.rows = rows;
    this.hasRatios = rows.some((row) => MEASURES.some((measure) => ratioOf(row, measure) !== null));
    this.lists = listsOf(comparison);
    this.showListOf(comparison.opening);
    for (const side of SIDES) {
      for (const row of [
        ...rows.keys(),
        ...(this.lists.get("Unchecked") ?? []),
        ...(this.lists.get("Differences") ?? []),
      ]) {
        const { graphs, nodes } = rows[row];
        for (const node of nodes[side]) this.rowsOfNodes[side].set(`${graphs[side]}/${node}`, row);
      }
      this.keepMarked(side);
      this.followSelection(side);
      this.followHover(side);
    }
  }

  /** The rows that `step` goes through. */
  get stops(): number[] {
    return this.lists.get(this.stepped.value) ?? [];
  }

  showList(name: ListName): void {
    this.list.value = name;
    if (name !== "All") this.stepped.value = name;
  }

  /** Shows a list, and goes to its first row. */
  startList(name: ListName): void {
    this.showList(name);
    if (name !== "All") void this.choose(this.stops[0]);
  }

  /** Shows the list that starts with a row, or else one that contains it, or else the most important list. */
  private showListOf(row: number | null): void {
    const lists = [...this.lists].filter(([name]) => name !== "All");
    const [name] = lists.find(([, rows]) => rows[0] === row) ??
      lists.find(([, rows]) => row !== null && rows.includes(row)) ??
      lists[0] ?? ["All"];
    this.showList(name);
  }

  /** Selects the initial row, and shows its list. */
  open(row: number | null): Promise<void> {
    this.showListOf(row);
    return this.choose(row);
  }

  /** A row's layers on one side. Empty if their graph is not displayed. */
  nodesOf(row: number | null, side: Side): number[] {
    const found = row === null ? undefined : this.rows[row];
    return found?.graphs[side] === this.viewers[side].graph.id.value ? found.nodes[side] : [];
  }

  /** A row's first layer on one side or, if it has none there, that of the nearest row in the direction `by`. */
  nodeNear(row: number | null, side: Side, by: 1 | -1 = 1): number | undefined {
    if (row === null || !this.nodesOf(row, otherSide(side)).length) return this.nodesOf(row, side)[0];
    const cards = this.viewers[side].stage.scene.value?.nodeCards;
    for (let near = row; near in this.rows; near += by) {
      // Skip forks: they have no card, and would resolve to the card before them.
      const node = this.nodesOf(near, side).find((each) => near === row || (cards?.[each] ?? -1) >= 0);
      if (node !== undefined) return node;
    }
    return undefined;
  }

  /** The rows that have a layer in a group, whether it is folded or open. */
  rowsIn(side: Side, group: number): number[] {
    const scene = this.viewers[side].stage.scene.value;
    const cards = new Set(scene ? cardsIn(scene, group) : []);
    const isInside = (node: number) => cards.has(scene?.cardOf(node) ?? -1);
    return [...this.rows.keys()].filter((row) => this.nodesOf(row, side).some(isInside));
  }

  /** Selects a row's layers in both panes, and scrolls to them. */
  async choose(row: number | null): Promise<void> {
    const found = row === null ? undefined : this.rows[row];
    this.chosen.value = row;
    const moves = this.viewers.flatMap((viewer, side) => {
      const graph = found?.graphs[side] ?? viewer.graph.id.value;
      return graph === viewer.graph.id.value ? [] : viewer.tabs.showGraph(graph);
    });
    if (moves.length) await Promise.all(moves);
    const side = found?.nodes[this.leader.value].length ? this.leader.value : otherSide(this.leader.value);
    const [node] = this.nodesOf(row, side);
    if (node === undefined) this.viewers[this.leader.value].stage.select(null);
    else {
      this.leader.value = side;
      this.viewers[side].graph.reveal({ kind: "node", node });
      this.showWhole(row, side);
    }
    this.chosen.value = row;
  }

  /** Goes to the next or previous row of the list, starting from the selection and wrapping around at both ends. */
  step(by: 1 | -1): void {
    const { stops } = this;
    const here = this.chosen.value;
    const place = here === null ? -1 : stops.indexOf(here);
    if (place >= 0) return void this.choose(stops.at((place + by) % stops.length) ?? null);
    const inOrder = stops.toSorted((a, b) => by * (a - b));
    const next = here === null ? undefined : inOrder.find((row) => by * (row - here) > 0);
    void this.choose(next ?? stops.at(by > 0 ? 0 : -1) ?? null);
  }

  /** Scrolls all the layers of a match into view, unless a group is still being unfolded. */
  private showWhole(row: number | null, side: Side): void {
    const { stage, busy } = this.viewers[side];
    const boxes = this.nodesOf(row, side).flatMap(
      (node) => stage.scene.value?.boxOfPart({ kind: "node", node }) ?? [],
    );
    if (boxes.length > 1 && !busy.value) stage.viewport.show(boxes.reduce(union));
  }

  private rowOf(side: Side, part: Part | null): number | null {
    const scene = this.viewers[side].stage.scene.value;
    if (!scene || !part || part.kind === "group") return null;
    const node = part.kind === "value" ? scene.valueNodes[part.value] : part.node;
    return this.rowsOfNodes[side].get(`${scene.graph}/${node}`) ?? null;
  }

  /** The overlay of a side's ratios. Both panes use one fixed colour scale, so that they can be compared. */
  private paintedRatios(side: Side): Partial<Overlay> {
    const { run } = this.comparison;
    if (!run || !this.hasRatios) return {};
    const numbers: number[] = [];
    for (const [id, row] of this.rows.entries()) {
      const ratio = ratioOf(row, this.measure.value);
      if (ratio === null) continue;
      for (const node of this.nodesOf(id, side)) numbers[node] = Math.min(numbers[node] ?? Infinity, ratio);
    }
    return {
      numbers,
      combine: "min",
      includesHidden: true,
      scale: { cold: run.cleanSnr, hot: 0 },
      format: formatDecibels,
    };
  }

  private keepMarked(side: Side): void {
    const { stage } = this.viewers[side];
    effect(() => {
      if (!stage.scene.value) return;
      const changes = this.rows.flatMap((row, id) =>
        verdictsOf(row)
          .filter(isChange)
          .map((change) => ({ change, nodes: this.nodesOf(id, side) })),
      );
      stage.overlay.value = { name: "Changes", changes, ...this.paintedRatios(side) };
    });
    effect(() => {
      stage.related.value = stage.scene.value && this.nodesOf(this.chosen.value, side);
    });
  }

  private followSelection(side: Side): void {
    const other = otherSide(side);
    effect(() => {
      const part = this.viewers[side].stage.selection.value;
      untracked(() => {
        if (this.leader.value !== side) return;
        const row = this.rowOf(side, part);
        const [node] = this.nodesOf(row, other);
        if (node === undefined) this.showGap(row, other);
        else if (this.isLinked.value) this.viewers[other].graph.reveal({ kind: "node", node });
        else this.viewers[other].stage.select({ kind: "node", node });
        this.chosen.value = row;
      });
    });
  }

  /** Unfolds the place where a layer is missing, if a group hides it. */
  private showGap(row: number | null, side: Side): void {
    const viewer = this.viewers[side];
    const scene = viewer.stage.scene.value;
    const [before, after] = [this.nodeNear(row, side, -1), this.nodeNear(row, side)];
    if (
      this.isLinked.value &&
      before !== undefined &&
      after !== undefined &&
      scene?.cardOf(before) === scene?.cardOf(after)
    )
      viewer.graph.reveal({ kind: "node", node: after });
    viewer.stage.select(null);
  }

  private followHover(side: Side): void {
    effect(() => {
      if (this.pointed.value !== side) return;
      const [node] = this.nodesOf(this.rowOf(side, this.viewers[side].stage.hover.value), otherSide(side));
      this.viewers[otherSide(side)].stage.hover.value = node === undefined ? null : { kind: "node", node };
    });
  }
}

/** A folded group's card, or the cards in an open one's frame. */
export function cardsIn(scene: Scene, group: number): number[] {
  const [card, frame] = [scene.groupCards.get(group), scene.groupFrames.get(group)];
  return card !== undefined ? [card] : frame ? scene.cardBoxes.search(frame.box) : [];
}
