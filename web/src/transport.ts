/** How the page reaches Python, or what stands in for it. See docs/viewer-protocol.md. */

import type { Downloads, Requests } from "./protocol";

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

export interface Transport {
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
