/** How the page reaches Python, or what stands in for it. See docs/viewer-protocol.md. */

import type { ReadonlySignal } from "@preact/signals";
import type { Downloads, Requests } from "./protocol";
import type { Activity } from "./worker/messages";

export type RequestName = keyof Requests;
export type ParamsOf<Name extends RequestName> = Requests[Name]["params"];
export type AnswerOf<Name extends RequestName> = Requests[Name]["answer"];

/** "upload" is the method of that name, and "fold" any choice of folded groups. */
export type Offer = RequestName | keyof Downloads | "upload" | "fold";

/** A file to save, as answered by a request that makes one. */
export interface Download {
  name: string;
  data: Blob;
}

/** What the static site adds to the viewer. There Python runs in the page's own worker. */
export interface Site {
  /** What the worker is loading or doing, while that may take long. */
  readonly activity: ReadonlySignal<Activity | null>;
  /** The bytes still to fetch for all of the site to work offline; null where the browser can't keep any. */
  readonly bytesNotKept: ReadonlySignal<number | null>;
  keepEverything(): Promise<void>;
  /** Replaces the viewer with the diff of two open models. */
  compare(left: string, right: string): Promise<void>;
}

export interface Transport {
  readonly site?: Site;
  /** The other end may go away without a word, so the page keeps checking that it is there. */
  readonly needsHeartbeat?: boolean;
  /** Whether this carrier can answer a request. */
  offers(name: Offer): boolean;
  /** Rejects with an Error whose message is fit to show. */
  request<Name extends RequestName>(
    name: Name,
    params: ParamsOf<Name>,
    signal?: AbortSignal,
  ): Promise<AnswerOf<Name>>;
  download<Name extends keyof Downloads>(name: Name, params: Downloads[Name]): Promise<Download>;
  /** Sends files that belong together, and resolves to the name of their batch for "open-batch". */
  upload?(files: File[], progress: (sentBytes: number) => void): Promise<string>;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
