import { batch, signal } from "@preact/signals";
import type { ModelEntry } from "../protocol";
import { messageOf, type Transport } from "../transport";

const WATCH_MS = 400;
const HEARTBEAT_MS = 2000;

/** The page's copy of the list of open models. */
export class ModelList {
  readonly entries = signal<ModelEntry[]>([]);
  /** The name of the overlay file that the viewer was started with. */
  readonly startOverlay = signal<string | null>(null);
  /** Why the list can't be fetched at the moment. */
  readonly connectionError = signal<string | null>(null);
  /** Called after each update that succeeds. */
  onUpdate: () => void = () => {};
  private timer: ReturnType<typeof setTimeout> | undefined;
  private asked = 0;
  private answered = 0;

  constructor(
    private readonly transport: Transport,
    private readonly lifetime: AbortSignal,
  ) {
    lifetime.addEventListener("abort", () => clearTimeout(this.timer));
  }

  find(id: string | null | undefined): ModelEntry | undefined {
    return this.entries.value.find((entry) => entry.id === id);
  }

  /** Fetches the list, and schedules the next poll. Long polling would use up a browser's six connections to a host. */
  async update(): Promise<void> {
    const turn = ++this.asked;
    let isChanging = false;
    try {
      const { models, overlay, watching } = await this.transport.request("models", {}, this.lifetime);
      if (turn < this.answered) return;
      this.answered = turn;
      isChanging = watching || models.some(({ state }) => state === "loading");
      batch(() => {
        if (JSON.stringify(models) !== JSON.stringify(this.entries.value)) this.entries.value = models;
        this.startOverlay.value = overlay;
        this.connectionError.value = null;
      });
      this.onUpdate();
    } catch (error) {
      this.connectionError.value = messageOf(error);
    }
    clearTimeout(this.timer);
    if (!this.lifetime.aborted && (isChanging || this.transport.needsHeartbeat))
      this.timer = setTimeout(() => this.update(), isChanging ? WATCH_MS : HEARTBEAT_MS);
  }
}
