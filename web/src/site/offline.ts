/** Keeping the site's own files in the browser's cache. No model is ever put there. */

import { signal } from "@preact/signals";
import type { Asset, Manifest } from "../worker/messages";

const PAGE = "index.html";

export class OfflineStore {
  /** Null until the runtime is kept, and where the browser keeps nothing, as on a page without HTTPS. */
  readonly bytesNotKept = signal<number | null>(null);
  private readonly runtime: Asset[];
  private readonly all: Asset[];

  constructor(
    manifest: Manifest,
    private readonly base: string,
  ) {
    this.runtime = Object.values(manifest.runtime);
    this.all = [...this.runtime, ...manifest.parts, ...manifest.manual];
  }

  /** Keeps this version of the site, and then drops what only older ones need. */
  async keepRuntime(): Promise<void> {
    await this.keep(this.runtime);
    const cache = await this.open();
    // Only after its assets, so that the page that is kept can always start.
    // It comes from this address, since some hosts redirect from the file's name, and others have no index.
    const page = await fetch(location.pathname);
    if (page.ok) await cache.put(this.base + PAGE, page);
    const current = new Set([PAGE, ...this.all.map(({ path }) => path)].map((path) => this.base + path));
    for (const request of await cache.keys()) if (!current.has(request.url)) await cache.delete(request);
    await navigator.serviceWorker.register("service-worker.js");
    await navigator.serviceWorker.ready;
    await this.count();
  }

  async keepPart(part: Asset): Promise<void> {
    await this.keep([part]);
    if (this.bytesNotKept.value !== null) await this.count();
  }

  async keepEverything(progress: (share: number) => void): Promise<void> {
    await this.keep(this.all, progress).finally(() => this.count());
  }

  /** Sites on one host share their caches, so each names its own by its address. */
  private open(): Promise<Cache> {
    return caches.open(this.base);
  }

  private async missing(assets: Asset[]): Promise<Asset[]> {
    const kept = new Set((await (await this.open()).keys()).map(({ url }) => url));
    return assets.filter(({ path }) => !kept.has(this.base + path));
  }

  private async keep(assets: Asset[], progress?: (share: number) => void): Promise<void> {
    const [cache, missing] = [await this.open(), await this.missing(assets)];
    let done = 0;
    for (const { path, bytes } of missing) {
      progress?.(done / bytesOf(missing));
      // The browser may hold the file from a moment ago, even if the server has not allowed it to be reused.
      await cache.add(
        new Request(this.base + path, { cache: path.startsWith("assets/") ? "force-cache" : "default" }),
      );
      done += bytes;
    }
  }

  private async count(): Promise<void> {
    this.bytesNotKept.value = bytesOf(await this.missing(this.all));
  }
}

const bytesOf = (assets: Asset[]) => assets.reduce((sum, { bytes }) => sum + bytes, 0);
