import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { Scene } from "../engine/scene";
import { Stage } from "../engine/stage";
import type { Names, WireScene } from "../engine/wire";
import { messageOf, type Params, type Transport } from "../transport";
import { cameraAt, entranceOf, landmarkOf, placeOf } from "./places";
import type { Bookmark, Folds, Part, Toggles } from "./types";

export const subjectOf = ({ model, graph }: Scene) => `${model.id}/${model.revision}/${graph}`;

interface Change {
  folds?: Folds;
  /** The part that stays where it is on the screen. */
  pin?: Part;
  /** A part to unfold and go to. */
  reveal?: Part;
}

/** Fetches scenes for the stage. Only the answer to the latest request is shown. */
export class Picture {
  readonly stage = new Stage();
  readonly folds = signal<Folds>({ base: "auto", flipped: [] });
  readonly busy = signal(true);
  readonly error = signal<string | null>(null);
  /** The model on show, or being fetched. */
  readonly modelId = signal<string | null>(null);
  readonly folded = computed<ReadonlySet<number>>(() => new Set(this.stage.scene.value?.groupCards.keys()));
  private pending: AbortController | null = null;
  /** Where `open` is going, until it gets there. */
  private destination: Bookmark | null = null;
  private namesAsked: string | null = null;

  constructor(
    private readonly transport: Transport,
    private readonly toggles: ReadonlySignal<Toggles>,
    private readonly complain: (text: string) => void,
  ) {}

  params(): Params {
    const { attributes, weights, names, everything, horizontal } = this.toggles.value;
    return { attributes, weights, names, everything, horizontal, folds: this.folds.value };
  }

  address(): Params {
    const scene = this.stage.scene.peek();
    return scene ? { model: scene.model.id, graph: scene.graph } : { model: this.modelId.peek() };
  }

  bookmark(): Bookmark {
    const scene = this.stage.scene.value;
    if (!scene) return {};
    const selection = this.stage.selection.value ?? undefined;
    return {
      model: scene.model.id,
      graph: scene.graph,
      folds: this.folds.value,
      selection,
      place: placeOf(this.stage),
    };
  }

  /** Shows another model or graph. */
  async open(bookmark: Bookmark): Promise<void> {
    const { stage } = this;
    const { model, graph, folds, selection, place } = bookmark;
    this.destination = bookmark;
    this.modelId.value = model ?? null;
    this.error.value = null;
    const arrive = (scene: Scene | null) => {
      this.destination = null;
      this.modelId.value = scene?.model.id ?? null;
      stage.selection.value = selection ?? null;
      if (scene) stage.lens.jumpTo((place && cameraAt(scene, place)) ?? stage.lens.opening(scene));
    };
    const error = await this.fetch({ ...this.params(), model, graph, folds }, arrive);
    if (error === null) return;
    batch(() => {
      this.destination = null;
      this.swap(null);
      stage.selection.value = null;
      this.error.value = error;
    });
  }

  /** Draws the same graph anew, after a change of toggles, folds, shapes or the file. */
  async refresh({ folds, pin, reveal }: Change = {}, more: Params = {}): Promise<void> {
    const { stage } = this;
    if (this.destination) return this.open(this.destination);
    if (!stage.scene.value) return;
    if (folds) this.folds.value = folds;
    const names = stage.names.value;
    const settle = (scene: Scene | null, old: Scene | null, landmark: number | null) => {
      if (!scene || !old) return;
      const isSameGraph = scene.nodeCards.length === old.nodeCards.length;
      const nearest = landmark !== null && isSameGraph ? ({ kind: "node", node: landmark } as const) : null;
      const held = pin && scene.boxOfPart(pin) ? pin : nearest;
      const [from, to] = [held && entranceOf(old, held), held && entranceOf(scene, held)];
      const camera = stage.lens.camera.value;
      stage.lens.jumpTo(
        from && to ? { ...camera, x: camera.x + to.x - from.x, y: camera.y + to.y - from.y } : camera,
      );
      if (scene.horizontal !== old.horizontal) stage.lens.turn(scene, to);
      const box = reveal && scene.boxOfPart(reveal);
      if (box) stage.lens.show(box, true);
      if (scene.model.revision !== old.model.revision) void this.followSelection(names);
    };
    const error = await this.fetch({ ...this.params(), ...this.address(), reveal, ...more }, settle);
    if (error !== null) this.complain(error);
  }

  /** Resolves to the words of a failure, or else to null. */
  private async fetch(
    params: Params,
    settle: (scene: Scene | null, old: Scene | null, landmark: number | null) => void,
  ): Promise<string | null> {
    this.pending?.abort();
    const pending = new AbortController();
    this.pending = pending;
    this.busy.value = true;
    try {
      const wire = await this.transport.request<WireScene | null>("scene", params, pending.signal);
      if (pending.signal.aborted) return null;
      const scene = wire && new Scene(wire);
      batch(() => {
        const [old, landmark] = [this.stage.scene.value, landmarkOf(this.stage)];
        this.swap(scene);
        if (wire) this.folds.value = wire.folds;
        if (wire?.warning) this.complain(wire.warning);
        settle(scene, old, landmark);
        this.busy.value = false;
      });
      return null;
    } catch (error) {
      if (pending.signal.aborted) return null;
      this.busy.value = false;
      return messageOf(error);
    }
  }

  private swap(scene: Scene | null): void {
    const old = this.stage.scene.value;
    if (!old || !scene || subjectOf(old) !== subjectOf(scene)) this.stage.forgetNodes();
    if (!this.stage.names.value || old?.provisional !== scene?.provisional) this.namesAsked = null;
    this.stage.hover.value = null;
    this.stage.scene.value = scene;
  }

  async fetchNames(): Promise<void> {
    const scene = this.stage.scene.peek();
    if (!scene || this.namesAsked === subjectOf(scene)) return;
    const asked = subjectOf(scene);
    this.namesAsked = asked;
    const names = await this.transport.request<Names>("names", this.address()).catch(() => null);
    if (this.namesAsked === asked) this.stage.names.value = names;
  }

  /** After a reload the numbers may have shifted: finds the selected node or value again by its name. */
  private async followSelection(before: Names | null): Promise<void> {
    const { selection, names } = this.stage;
    const part = selection.value;
    if (!part || !before || part.kind === "group") return;
    selection.value = null;
    await this.fetchNames();
    const after = names.value;
    if (!after || selection.value) return;
    const again = (list: "nodes" | "values", id: number) =>
      after[list][id] === before[list][id] ? id : after[list].indexOf(before[list][id]);
    if (part.kind === "value") {
      const value = again("values", part.value);
      if (value >= 0) selection.value = { ...part, value };
    } else if (part.node === null) selection.value = part;
    else {
      const node = again("nodes", part.node);
      if (node >= 0) selection.value = { ...part, node };
    }
  }

  reveal(part: Part): void {
    const { scene, selection, lens } = this.stage;
    selection.value = part;
    if (!scene.value) return;
    const card = scene.value.cardOfPart(part);
    const box = scene.value.boxOfPart(part);
    const isFoldedAway = part.kind === "group" ? !box : card >= 0 && scene.value.face(card).kind === "group";
    if (isFoldedAway) void this.refresh({ reveal: part });
    else if (box) lens.show(box);
  }

  toggleGroup(group: number): void {
    const { base, flipped } = this.folds.value;
    const others = flipped.filter((each) => each !== group);
    const folds = { base, flipped: others.length < flipped.length ? others : [...flipped, group] };
    const pin: Part = { kind: "group", group };
    void this.refresh({ folds, pin: this.stage.scene.value?.boxOfPart(pin) ? pin : undefined }).then(() => {
      const card = this.stage.scene.value?.groupCards.get(group);
      if (card !== undefined && this.stage.scene.value)
        this.stage.lens.keepInSight(this.stage.scene.value.cardBoxes.get(card));
    });
  }

  abort(): void {
    this.pending?.abort();
  }
}
