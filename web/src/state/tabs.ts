import { computed, signal } from "@preact/signals";
import { counterpartGraph } from "../graph/counterparts";
import type { InputSizes, ModelEntry, Part } from "../protocol";
import { messageOf, type Transport } from "../transport";
import type { GraphView } from "./graph-view";
import { fragmentOf, isHorizontal, type Link, linkedTarget, modelOf, parseLink } from "./link";
import type { ModelList } from "./model-list";
import type { Notices } from "./notices";
import type { Preferences } from "./preferences";
import { type Snapshot, type Target, targetOf } from "./view";

const LOADING_MS = 100;
/** How many visited graphs are remembered for each model. Each visit holds all the names in its graph. */
const VISITS_KEPT = 20;

/** Tracks which model and graph is displayed: switches between them, follows links, and follows reloads. */
export class Tabs {
  /** The model that the user has asked for: undefined for the first, and null for none. */
  private readonly wanted = signal<string | null | undefined>(undefined);
  /** The displayed model, or the one that is opening or has failed to open. */
  readonly current = computed(() => {
    const shown = this.graph.stage.scene.value?.model;
    if (shown) return this.models.find(shown.id) ?? shown;
    return (
      (this.wanted.value === undefined
        ? this.models.entries.value[0]
        : this.models.find(this.wanted.value)) ?? null
    );
  });
  /** Called when the user goes from one graph to another, before anything changes. */
  onLeave: () => void = () => {};
  /** For each model, a snapshot of each graph that the user has visited, the latest first. */
  private readonly visited = new Map<string, Snapshot[]>();
  /** The list of models when `follow` last ran. */
  private known: ModelEntry[] = [];
  private following: Promise<void> | undefined;

  constructor(
    private readonly transport: Transport,
    private readonly models: ModelList,
    private readonly graph: GraphView,
    private readonly preferences: Preferences,
    private readonly notices: Notices,
  ) {
    models.onUpdate = () => this.follow();
  }

  /** Shows the first picture, and only then fetches the list of models. */
  async start(target: Target = {}): Promise<void> {
    this.wanted.value = target.model;
    await this.graph.go(() => target);
    await this.models.update();
  }

  async showModel(model: string): Promise<void> {
    if (model === this.graph.stage.scene.value?.model.id && !this.graph.isLeaving) return;
    this.leave();
    await this.enter(model);
  }

  /** Shows another graph of the displayed model: at `part`, or else where the user left it. */
  async showGraph(graph: number, part?: Part): Promise<void> {
    const scene = this.graph.stage.scene.value;
    if (!scene) return;
    if (graph === scene.graph && !this.graph.isLeaving) return part && this.graph.reveal(part);
    this.leave();
    const { model } = scene;
    const before = this.visited.get(model.id)?.find((visit) => graphIn(visit, model) === graph);
    const view = () => ({ selection: part, revealsSelection: true });
    await this.restore(before && !part ? before : { model, graph, view, structure: null });
  }

  /** The URL fragment for the current view; null if no graph is displayed. */
  link(): string | null {
    const { scene, structure } = this.graph.stage;
    return scene.value && fragmentOf(scene.value, this.graph.view(), structure.value);
  }

  async openLink(fragment: string): Promise<void> {
    const link = parseLink(fragment);
    if (!link.has("model")) return this.start();
    this.remember();
    this.wanted.value = null;
    const route = async () => {
      let model = await this.linked(link);
      while (model.state === "loading" && !this.models.connectionError.value) {
        await new Promise((resume) => setTimeout(resume, LOADING_MS));
        model = await this.linked(link);
      }
      this.wanted.value = model.id;
      this.preferences.override("horizontal", isHorizontal(link));
      return linkedTarget(link, model);
    };
    await this.graph.go(route);
    await this.models.update();
  }

  async close(model: string): Promise<void> {
    await this.transport
      .request("close", { model })
      .catch((error) => this.notices.complain(messageOf(error)));
    await this.refresh();
  }

  /** Reads the model again with these input sizes. Resolves to the errors that they cause: see `InputSizes`. */
  async setInputs(sizes: Pick<InputSizes, "inputs" | "dims" | "force">): Promise<string[]> {
    await this.graph.loadStructure();
    const errors = await this.transport.request("inputs", { ...this.graph.address(), ...sizes });
    await this.refresh();
    return errors;
  }

  /** Updates the list of models, and resolves when the picture is in step with it. */
  async refresh(): Promise<void> {
    await this.models.update();
    await this.following;
  }

  /** Reacts to an update of the list of models: the current one may have been closed, edited or repaired. */
  private follow(): void {
    const { graph, models, known } = this;
    if (graph.isLeaving) return;
    const open = models.entries.value;
    this.known = open;
    for (const id of this.visited.keys()) if (!models.find(id)) this.visited.delete(id);
    const shown = graph.stage.scene.value?.model;
    const id = shown?.id ?? (this.wanted.value === undefined ? (known[0] ?? open[0])?.id : this.wanted.value);
    if (!id) return;
    const [before, now] = [known.find((each) => each.id === id), models.find(id)];
    if (!now) this.following = this.enter(neighbourOf(id, known, open));
    else if (shown) {
      if (shown.revision < now.revision) this.following = this.restore(graph.snapshot());
    } else if (now.state === "error") {
      if (before?.failedAt !== now.failedAt) graph.error.value = now.error;
    } else if (before?.state !== now.state || before.revision !== now.revision)
      this.following = this.enter(id);
  }

  private enter(model: string | undefined): Promise<void> {
    const [last] = this.visited.get(model ?? "") ?? [];
    this.wanted.value = model;
    return last ? this.restore(last) : this.graph.go(() => ({ model }));
  }

  private async restore(snapshot: Snapshot | null): Promise<void> {
    if (snapshot) await this.graph.go(() => targetOf(snapshot, this.models.find(snapshot.model.id)));
  }

  private leave(): void {
    if (this.graph.stage.scene.value && !this.graph.isLeaving) this.onLeave();
    this.remember();
  }

  private remember(): void {
    const here = this.graph.snapshot();
    if (!here) return;
    const view = this.graph.view();
    const others = this.visited
      .get(here.model.id)
      ?.filter((visit) => graphIn(visit, here.model) !== here.graph);
    this.visited.set(here.model.id, [{ ...here, view: () => view }, ...(others ?? [])].slice(0, VISITS_KEPT));
  }

  private async linked(link: Link) {
    await this.models.update();
    if (this.models.connectionError.value) throw new Error(this.models.connectionError.value);
    return modelOf(link, this.models.entries.value);
  }
}

/** The tab to the right of a closed one, or else the nearest to its left. */
function neighbourOf(closed: string, before: ModelEntry[], open: ModelEntry[]): string | undefined {
  const ids = before.map(({ id }) => id);
  const at = ids.indexOf(closed);
  return [...ids.slice(at + 1), ...ids.slice(0, at).reverse()].find((id) =>
    open.some((each) => each.id === id),
  );
}

/** The id that a visit's graph has in this revision of its model. */
function graphIn({ model, graph }: Snapshot, now: ModelEntry): number | undefined {
  return model.revision === now.revision ? graph : counterpartGraph(graph, model, now);
}
