import { signal } from "@preact/signals";
import { messageOf, type Params, type Transport } from "../transport";
import type { Picture } from "./picture";
import type { Bookmark, ModelEntry, Viewer } from "./types";

const POLL_MS = 400;
const RETRY_MS = 2000;

interface Listing {
  models: ModelEntry[];
  watching: boolean;
  overlay: string | null;
}

/** The open models: adding, closing and going between them, and following their files. */
export class Shelf {
  readonly models = signal<ModelEntry[]>([]);
  readonly startOverlay = signal<string | null>(null);
  readonly uploading = signal<Viewer["uploading"]["value"]>(null);
  readonly opening = signal(false);
  /** Where the user was in each model, by "model", and in each graph, by "model/graph". */
  private readonly visited = new Map<string, Bookmark>();
  private timer = 0;

  constructor(
    private readonly transport: Transport,
    private readonly picture: Picture,
    private readonly complain: (text: string) => void,
    private readonly lifetime: AbortSignal,
  ) {
    lifetime.addEventListener("abort", () => clearTimeout(this.timer));
  }

  /** The first picture comes before the list of models. */
  async start(bookmark: Bookmark): Promise<void> {
    await this.picture.open(bookmark);
    // A link may outlive the model or graph that it names.
    if (this.picture.error.value && bookmark.model !== undefined) await this.picture.open({});
    await this.update();
  }

  /** Polls rather than holding a request open: a browser has only six connections for all its tabs. */
  async update(): Promise<void> {
    const listing = await this.transport.request<Listing>("models", {}, this.lifetime).catch(() => null);
    if (!listing) {
      // A tunnel that has dropped may come back.
      clearTimeout(this.timer);
      if (this.timer && !this.lifetime.aborted) this.timer = setTimeout(() => this.update(), RETRY_MS);
      return;
    }
    const before = this.models.value;
    if (JSON.stringify(listing.models) !== JSON.stringify(before)) this.models.value = listing.models;
    this.startOverlay.value = listing.overlay;
    clearTimeout(this.timer);
    if (listing.watching || listing.models.some((model) => model.state === "loading")) {
      this.timer = setTimeout(() => this.update(), POLL_MS);
    }
    const { picture } = this;
    const model = listing.models.find(({ id }) => id === picture.modelId.value) ?? listing.models[0];
    const known = before.find(({ id }) => id === model?.id);
    const shown = picture.stage.scene.value?.model;
    if (model?.state !== "ready" || picture.busy.value) return;
    if (!shown && known?.state === "error") await picture.open({ model: model.id });
    else if (shown?.id === model.id && shown.revision < model.revision) await picture.refresh();
    else if (model.error && model.error !== known?.error)
      this.complain(`${model.error} Showing the last good version.`);
  }

  show(model: string, graph?: number): Promise<void> {
    const here = this.picture.bookmark();
    this.visited.set(`${here.model}`, here).set(`${here.model}/${here.graph}`, here);
    return this.picture.open(
      this.visited.get(graph === undefined ? model : `${model}/${graph}`) ?? { model, graph },
    );
  }

  /** Makes a request that opens models, and shows the first of them. */
  async add(name: string, params: () => Params | Promise<Params>): Promise<void> {
    this.opening.value = true;
    try {
      const { opened, errors } = await this.transport.request<{ opened: string[]; errors: string[] }>(
        name,
        await params(),
      );
      await this.update();
      await this.show(opened[0]);
      if (errors.length) this.complain(errors.join("\n"));
    } catch (error) {
      if (this.picture.stage.scene.value) this.complain(messageOf(error));
      else this.picture.error.value = messageOf(error);
    } finally {
      this.opening.value = false;
    }
  }

  async addFiles(files: File[]): Promise<void> {
    const upload = this.transport.upload?.bind(this.transport);
    if (!files.length || !upload) return;
    const name = files.map((file) => file.name).join(", ");
    const total = files.reduce((sum, file) => sum + file.size, 0);
    await this.add("open-batch", async () => {
      try {
        this.uploading.value = { name, sent: 0, total };
        return {
          batch: await upload(files, (sent) => {
            this.uploading.value = { name, sent, total };
          }),
        };
      } finally {
        this.uploading.value = null;
      }
    });
  }

  async close(model: string): Promise<void> {
    const wasShown = model === (this.picture.modelId.value ?? this.models.value[0]?.id);
    await this.transport.request("close", { model }).catch((error) => this.complain(messageOf(error)));
    await this.update();
    const [next] = this.models.value;
    if (wasShown) await (next ? this.show(next.id) : this.picture.open({}));
  }

  async setInputs(inputs: Record<string, (number | string | null)[]>): Promise<void> {
    await this.transport.request("inputs", { ...this.picture.address(), inputs });
    await this.picture.refresh();
    await this.update();
  }
}
