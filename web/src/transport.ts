/** The interface through which the page reaches Python, or a recording of it. See docs/viewer-protocol.md. */

import type { ReadonlySignal } from "@preact/signals";
import type { Downloads, Requests } from "./protocol";
import type { Activity } from "./worker/messages";

export type RequestName = keyof Requests;
export type ParamsOf<Name extends RequestName> = Requests[Name]["params"];
export type AnswerOf<Name extends RequestName> = Requests[Name]["answer"];

/** A capability of a transport: a request, a download, the method `upload`, or "fold" for folding single groups. */
export type Offer = RequestName | keyof Downloads | "upload" | "fold";

/** A file to save, as answered by a request that makes one. */
export interface Download {
  name: string;
  data: Blob;
}

/** What the static site adds to the viewer. There Python runs in the page's own worker. */
export interface Site {
  /** What the worker is loading or doing, during steps that may be slow. */
  readonly activity: ReadonlySignal<Activity | null>;
  /** The bytes still to fetch for the whole site to work offline; null if the browser can't cache it. */
  readonly bytesNotKept: ReadonlySignal<number | null>;
  keepEverything(): Promise<void>;
  /** Replaces the viewer with the diff of two open models. */
  compare(left: string, right: string): Promise<void>;
}

export interface Transport {
  readonly site?: Site;
  /** Whether the server may stop without notice, so that the page must keep polling it. */
  readonly needsHeartbeat?: boolean;
  /** Whether this carrier can answer a request. */
  offers(name: Offer): boolean;
  /** Sends a request. Rejects with an Error whose message can be shown to the user. */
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
