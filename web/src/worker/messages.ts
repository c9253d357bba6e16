/** What the site's page and its worker say to each other. */

/** A file of the site. The path is relative to the page. */
export interface Asset {
  path: string;
  bytes: number;
}

/** An archive of Python packages, which is fetched when one of its `modules` is first imported. */
export interface Part extends Asset {
  title: string;
  modules: string[];
}

/** What web/site/build.py has put into the site. */
export interface Manifest {
  /** Needed for any model. */
  runtime: Record<"worker" | "wasm" | "stdlib" | "core", Asset>;
  /** The `info` of Pyodide's lock file. */
  pyodide: object;
  parts: Part[];
  manual: Asset[];
}

export interface Request {
  name: string;
  params: object;
  isForDiff?: boolean;
  /** With the request "place": the files themselves. Posting a file copies none of its bytes. */
  files?: File[];
}

export type Reply = { json: string } | { name: string; type: string; data: Uint8Array } | { error: string };

/** Work that the user may have to wait for. */
export interface Activity {
  text: string;
  /** From 0 to 1, if it is known. */
  share?: number;
}

export type ToWorker = { start: Manifest; base: string } | { request: Request };

export type FromWorker =
  | { isReady: true }
  | { reply: Reply }
  | { activity: Activity }
  | { fetched: Asset }
  /** Python did not start, or has crashed. The worker is of no further use. */
  | { failure: string };
