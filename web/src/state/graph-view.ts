import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { Scene } from "../engine/scene";
import { Stage } from "../engine/stage";
import { nodeOf } from "../graph/parts";
import { Structure } from "../graph/structure";
import type { Address, Folds, Part, SceneParams } from "../protocol";
import { messageOf, type Transport } from "../transport";
import type { ModelList } from "./model-list";
import type { Notices } from "./notices";
import { entranceOf, PlaceKeeper, placeAt } from "./places";
import type { CardOptions } from "./preferences";
import type { Snapshot, Target, View } from "./view";

/** Computes the graph and view to show. It is called again if the model is reloaded meanwhile. */
export type Route = () => Target | Promise<Target>;

export type Folding = { group: number } | { base: Folds["base"] };

const addressOf = ({ model, graph }: Scene): Address => ({
  model: model.id,
  graph,
  revision: model.revision,
});

/** The displayed graph: fetches its pictures, and keeps the user's position in them. The latest request wins. */
export class GraphView {
  readonly stage = new Stage();
  readonly folds = signal<Folds>({ base: "auto", flipped: [] });
  /** Whether a new picture is being fetched. The old one stays meanwhile. */
  readonly busy = signal(true);
  /** Why there is no picture. */
  readonly error = signal<string | null>(null);
  readonly id = computed(() => this.stage.scene.value?.graph ?? 0);
  /** The groups that are folded in the picture. */
  readonly folded = computed<ReadonlySet<number>>(() => new Set(this.stage.scene.value?.groupCards.keys()));
  /** Called before the user's folding takes effect. */
  onFold: (folding: Folding) => void = () => {};
  private readonly keeper = new PlaceKeeper(this.stage);
  private pending: AbortController | null = null;
  private route: Route | null = null;
  /** The card options of the latest request for a picture; null until that request is sent. */
  private drawnWith: CardOptions | null = null;
  private structure: Promise<Structure | null> | null = null;

  constructor(
    private readonly transport: Transport,
    private readonly cardOptions: ReadonlySignal<CardOptions>,
    private readonly models: ModelList,
    private readonly notices: Notices,
  ) {}

  /** Whether another graph or revision is being loaded. */
  get isLeaving(): boolean {
    return this.route !== null;
  }

  /** The fields that identify the displayed graph in a request. */
  address(): Address {
    const scene = this.stage.scene.peek();
    return scene ? addressOf(scene) : {};
  }

  /** The parameters that determine the picture, for the requests "scene" and "export". */
  drawing(): SceneParams {
    return { ...this.address(), ...this.cardOptions.peek(), folds: this.folds.peek() };
  }

  view(): View {
    const { selection, trace } = this.stage;
    return {
      folds: this.folds.value,
      selection: selection.value,
      trace: trace.value,
      places: this.keeper.places(),
    };
  }

  /** A snapshot of the displayed graph. Its `view` stays current for as long as this graph is displayed. */
  snapshot(): Snapshot | null {
    const scene = this.stage.scene.value;
    if (!scene) return null;
    const view = () => {
      const { selection, scene: now } = this.stage;
      // An edit may put a layer that was drawn into a group that starts folded.
      const isDrawn =
        selection.value && nodeOf(selection.value) !== null && !now.value?.hides(selection.value);
      return { ...this.view(), revealsSelection: Boolean(isDrawn) && this.folds.value.base !== "none" };
    };
    return { model: scene.model, graph: scene.graph, view, structure: this.loadStructure() };
  }

  /** Fetches the graph's structure, which the first picture does not wait for. Null if the model was reloaded. */
  loadStructure(): Promise<Structure | null> | null {
    const scene = this.stage.scene.peek();
    if (this.structure || !scene) return this.structure;
    const loading = this.transport
      .request("structure", addressOf(scene))
      .then(
        (packed) => new Structure(packed),
        () => null,
      )
      .then((structure) => {
        if (this.structure !== loading) return structure;
        if (!structure) this.structure = null;
        this.stage.structure.value = structure;
        return structure;
      });
    this.structure = loading;
    return loading;
  }

  /** Shows another model, graph or revision. */
  async go(route: Route): Promise<void> {
    const pending = this.begin();
    this.route = route;
    this.drawnWith = null;
    this.error.value = null;
    let target: Target = {};
    try {
      const found = route();
      // Awaiting a plain target would hold the first request back until the whole page has been built.
      target = found instanceof Promise ? await found : found;
      await this.arrive(target, pending);
    } catch (error) {
      if (!pending.aborted) await this.models.update();
      if (pending.aborted) return;
      if ((this.models.find(target.model)?.revision ?? 0) > (target.revision ?? Infinity))
        return this.go(route);
      this.fail(messageOf(error), target);
    }
  }

  private async arrive(
    { model, graph, revision, view = {}, note }: Target,
    pending: AbortSignal,
  ): Promise<void> {
    const { stage, transport } = this;
    const address = { model, graph, revision };
    const structure =
      typeof view === "function"
        ? new Structure(await transport.request("structure", address, pending))
        : null;
    const viewNow = () => (typeof view !== "function" ? view : structure ? view(structure) : {});
    pending.throwIfAborted();
    const { folds, selection, revealsSelection } = viewNow();
    const reveal = revealsSelection ? selection : null;
    this.drawnWith = this.cardOptions.peek();
    const params = { ...address, ...this.drawnWith, folds, reveal, shapes: structure !== null };
    const packed = await transport.request("scene", params, pending);
    pending.throwIfAborted();
    // Meanwhile, the user may have moved or changed the selection in the old picture.
    const arrival = viewNow();
    batch(() => {
      const scene = packed && new Scene(packed);
      this.replaceGraph(scene, structure);
      if (!scene) return;
      this.folds.value = packed.folds;
      stage.selection.value = arrival.selection ?? null;
      stage.trace.value = arrival.trace ?? null;
      if (!this.keeper.goTo(arrival.places ?? [])) {
        stage.viewport.jumpTo(stage.viewport.opening(scene));
        const box = reveal && scene.boxOfPart(reveal);
        if (box) stage.viewport.show(box);
      }
    });
    if (note) this.notices.complain(note);
  }

  /** Reports a failure. The displayed graph stays if it is of the same model, or if the server can't be reached. */
  private fail(message: string, { model }: Target): void {
    const shown = this.stage.scene.value?.model.id;
    batch(() => {
      if (shown === undefined || (shown !== model && !this.models.connectionError.value)) {
        this.replaceGraph(null, null);
        this.error.value = message;
      } else {
        this.route = null;
        this.drawnWith = this.cardOptions.peek();
        this.complain(message);
      }
    });
  }

  private replaceGraph(scene: Scene | null, structure: Structure | null): void {
    this.route = null;
    this.busy.value = false;
    this.structure = structure && Promise.resolve(structure);
    this.stage.replaceGraph(scene, structure);
  }

  /** Redraws the same graph after a change of options, folds or shapes. `pin` keeps its position on the screen. */
  async redraw({
    pin,
    ...params
  }: Pick<SceneParams, "reveal" | "shapes"> & { pin?: Part } = {}): Promise<void> {
    const { stage, keeper } = this;
    if (this.route) return this.go(this.route);
    const old = stage.scene.value;
    if (!old) return;
    const pending = this.begin();
    this.drawnWith = this.cardOptions.peek();
    try {
      const packed = await this.transport.request("scene", { ...this.drawing(), ...params }, pending);
      pending.throwIfAborted();
      if (!packed) throw new Error("That model is not open any more.");
      const scene = new Scene(packed);
      batch(() => {
        const places = [...(pin ? placeAt(stage, pin) : []), ...keeper.places()];
        stage.hover.value = null;
        stage.scene.value = scene;
        this.folds.value = packed.folds;
        this.busy.value = false;
        const held = keeper.goTo(places);
        if (pin) keeper.forget();
        if (scene.horizontal !== old.horizontal)
          stage.viewport.turn(scene, held ? entranceOf(scene, held.part) : null);
        const box = params.reveal && scene.boxOfPart(params.reveal);
        if (box) stage.viewport.show(box, true);
      });
    } catch (error) {
      // If the cause is a newer revision, the update starts loading it.
      if (!pending.aborted) await this.models.update();
      if (pending.aborted) return;
      this.folds.value = old.folds;
      this.complain(messageOf(error));
    }
  }

  private complain(message: string): void {
    this.busy.value = false;
    if (!this.models.connectionError.value) this.notices.complain(message);
  }

  private begin(): AbortSignal {
    this.pending?.abort();
    this.pending = new AbortController();
    this.busy.value = true;
    return this.pending.signal;
  }

  /** Redraws after a change of card options. A request that is not sent yet will use the new ones anyway. */
  followOptions(): void {
    if (this.drawnWith && this.drawnWith !== this.cardOptions.peek()) void this.redraw();
  }

  /** Selects a part and brings it into view, unfolding the groups around it. */
  async reveal(part: Part): Promise<void> {
    const { scene, selection, viewport } = this.stage;
    selection.value = part;
    if (scene.value?.hides(part)) return this.redraw({ reveal: part });
    const box = scene.value?.boxOfPart(part);
    if (box) viewport.show(box);
  }

  async fold(folding: Folding): Promise<void> {
    this.onFold(folding);
    this.notices.dropError();
    if ("base" in folding) {
      this.folds.value = { base: folding.base, flipped: [] };
      return this.redraw();
    }
    const { scene, viewport } = this.stage;
    const [{ group }, { base, flipped }] = [folding, this.folds.value];
    const others = flipped.filter((each) => each !== group);
    this.folds.value = { base, flipped: others.length < flipped.length ? others : [...flipped, group] };
    const subject = scene.value?.subject;
    await this.redraw({ pin: { kind: "group", group } });
    const card = scene.value?.subject === subject ? scene.value?.groupCards.get(group) : undefined;
    if (card !== undefined && scene.value) viewport.keepInSight(scene.value.cardBoxes.get(card));
  }

  stop(): void {
    this.pending?.abort();
    this.stage.viewport.stop();
  }
}
