/** The page's end of the worker that runs Python. */

import { signal } from "@preact/signals";
import type { Transport } from "../transport";
import type { Activity, Asset, FromWorker, Manifest, Reply, Request, ToWorker } from "../worker/messages";

const MAX_NAMED = 3;

/** What the user is told when Python has crashed, such as on JSON that nests deeper than the browser's stack. */
function crashMessage(cause: string, files: string[]): string {
  const isTooDeep = /call stack|too much recursion/i.test(cause);
  const what = files.length ? `${files.join(", ")}: opening it` : "That";
  const why = isTooDeep ? "needs deeper nesting than this browser allows" : `has crashed netloupe (${cause})`;
  return `${what} ${why}. netloupe has started again, and closed all models.`;
}

export class Python {
  readonly activity = signal<Activity | null>(null);
  /** Rejects if Python does not start. */
  readonly started: Promise<unknown>;
  onFetched: (part: Asset) => void = () => {};
  /** Called when a new worker has taken the place of one that crashed. */
  onRestart: (message: string) => void = () => {};
  private worker!: Worker;
  private isReady = false;
  private failure: Error | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private settle: (outcome: Reply | Error) => void = () => {};
  /** The names of the files that are being opened. */
  private opening: string[] = [];

  constructor(
    private readonly manifest: Manifest,
    private readonly base: string,
  ) {
    this.started = this.start();
  }

  /** Requests wait here and not in the worker, so that those that are given up meanwhile cost nothing. */
  ask(request: Request, signal?: AbortSignal): Promise<Reply> {
    const { worker } = this;
    const reply = this.last.then(() => {
      signal?.throwIfAborted();
      if (worker !== this.worker) throw new Error("netloupe has started again.");
      if (request.files) this.opening = request.files.slice(0, MAX_NAMED).map(({ name }) => name);
      else if (request.name !== "open-batch") this.opening = [];
      return this.send({ request });
    });
    this.last = reply.catch(() => {});
    return reply;
  }

  private start(): Promise<unknown> {
    const { manifest, base } = this;
    this.isReady = false;
    this.activity.value = { text: "Loading netloupe", share: 0 };
    this.worker = new Worker(manifest.runtime.worker.path, { type: "module" });
    this.worker.onmessage = ({ data }) => this.receive(data);
    this.worker.onerror = ({ message }) => this.fail(message || "its script did not load");
    const started = this.send({ start: manifest, base }).then(() => (this.isReady = true));
    this.last = started.catch(() => {});
    return started;
  }

  private send(message: ToWorker): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.settle = (outcome) => {
        this.activity.value = null;
        if (outcome instanceof Error) reject(outcome);
        else if ("error" in outcome) reject(new Error(outcome.error));
        else resolve(outcome);
      };
      this.worker.postMessage(message);
    });
  }

  private receive(message: FromWorker): void {
    if ("activity" in message) this.activity.value = message.activity;
    else if ("fetched" in message) this.onFetched(message.fetched);
    else if ("failure" in message) this.fail(message.failure);
    else this.settle("reply" in message ? message.reply : { json: "null" });
  }

  private fail(cause: string): void {
    this.worker.terminate();
    if (!this.isReady) {
      this.failure = new Error(`netloupe can't start: ${cause}. Reload this page to try again.`);
      this.settle(this.failure);
      return;
    }
    const message = crashMessage(cause, this.opening);
    this.settle(new Error(message));
    this.start().catch(() => {}); // the next request reports it
    this.onRestart(message);
  }
}

/** A diff's requests go to a session of their own. */
export function workerTransport(python: Python, isForDiff = false): Transport {
  let batches = 0;
  return {
    offers: () => true,
    async request(name, params, signal) {
      const reply = await python.ask({ name, params, isForDiff }, signal);
      signal?.throwIfAborted();
      return JSON.parse((reply as Extract<Reply, { json: string }>).json);
    },
    async download(request, params) {
      const reply = await python.ask({ name: request, params, isForDiff });
      const { name, type, data } = reply as Extract<Reply, { name: string }>;
      return { name, data: new Blob([data as BlobPart], { type }) };
    },
    async upload(files) {
      const batch = String(batches++);
      await python.ask({ name: "place", params: { batch, names: files.map(({ name }) => name) }, files });
      return batch;
    },
  };
}
