/** How the page reaches Python, or what stands in for it. See docs/viewer-protocol.md. */

export type Params = Record<string, unknown>;

/** A file to save, as answered by a request that makes one. */
export interface Download {
  name: string;
  data: Blob;
}

export interface Transport {
  /** Whether this carrier can answer the named request; "upload" stands for the method below. */
  offers(name: string): boolean;
  /** Rejects with an Error whose message is fit to show. */
  request<T>(name: string, params: Params, signal?: AbortSignal): Promise<T>;
  download(name: string, params: Params): Promise<Download>;
  /** Sends files that belong together, and resolves to the name of their batch for the "open" request. */
  upload?(files: File[], progress: (sentBytes: number) => void): Promise<string>;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
