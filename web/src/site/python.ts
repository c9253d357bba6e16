/** The page's end of the worker that runs Python. */

import { signal } from "@preact/signals";
import type { Transport } from "../transport";
import type { Activity, Asset, FromWorker, Manifest, Reply, Request, ToWorker } from "../worker/messages";

export class Python {
  readonly activity = signal<Activity | null>({ text: "Loading netloupe", share: 0 });
  /** Rejects if Python does not start. */
  readonly started: Promise<unknown>;
  onFetched: (part: Asset) => void = () => {};
  private readonly worker: Worker;
  private failure: Error | undefined;
  private last: Promise<unknown>;
  private settle: (outcome: Reply | Error) => void = () => {};

  constructor(manifest: Manifest, base: string) {
    this.worker = new Worker(manifest.runtime.worker.path, { type: "module" });
    this.worker.onmessage = ({ data }) => this.receive(data);
    this.worker.onerror = ({ message }) => this.receive({ failure: message || "its script did not load" });
    this.started = this.send({ start: manifest, base });
    this.last = this.started.catch(() => {});
  }

  /** Requests wait here and not in the worker, so that those that are given up meanwhile cost nothing. */
  ask(request: Request, signal?: AbortSignal): Promise<Reply> {
    const reply = this.last.then(() => {
      signal?.throwIfAborted();
      return this.send({ request });
    });
    this.last = reply.catch(() => {});
    return reply;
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
    else if ("failure" in message) {
      this.failure = new Error(`netloupe can't run: ${message.failure}\nReload this page to try again.`);
      this.worker.terminate();
      this.settle(this.failure);
    } else this.settle("reply" in message ? message.reply : { json: "null" });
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
