/** Starting Python, and fetching packages for it. */

import { loadPyodide, type PyodideAPI, type PyodideConfig } from "pyodide";
import createPyodideModule from "pyodide/pyodide.asm.mjs";
import type { Asset, Manifest, Part } from "./messages";
import { post } from "./post";

const STARTING = { text: "Starting netloupe" };

const UNPACK = `
import importlib, io, site, zipfile
from compression import zstd
zipfile.ZipFile(io.BytesIO(zstd.decompress(archive.to_bytes()))).extractall(site.getsitepackages()[0])
importlib.invalidate_caches()
`;

function unpack(python: PyodideAPI, archive: ArrayBuffer): void {
  const globals = python.toPy({});
  globals.set("archive", archive);
  python.runPython(UNPACK, { globals });
  globals.destroy();
}

/** Starts all the downloads at once, and reports their progress as one. */
function fetchAll(assets: Asset[], base: string): Promise<Response>[] {
  const total = assets.reduce((sum, { bytes }) => sum + bytes, 0);
  let done = 0;
  return assets.map(async ({ path }) => {
    const response = await fetch(new URL(path, base));
    if (!response.ok) throw new Error(`the server answers with status ${response.status} for ${path}`);
    const counter = new WritableStream<Uint8Array>({
      write({ length }) {
        done += length;
        post({ activity: done < total ? { text: "Loading netloupe", share: done / total } : STARTING });
      },
    });
    await response.clone().body?.pipeTo(counter);
    return response;
  });
}

export async function startPython(manifest: Manifest, base: string): Promise<PyodideAPI> {
  const { runtime } = manifest;
  const [wasm, stdlib, core] = await Promise.all(
    fetchAll([runtime.wasm, runtime.stdlib, runtime.core], base),
  );
  // Pyodide would fetch these two itself, without progress, and wait for ever if that failed.
  const isTyped = wasm.headers.get("Content-Type") === "application/wasm";
  const module = isTyped
    ? wasm
    : new Response(wasm.body, { headers: { "Content-Type": "application/wasm" } });
  globalThis.fetch = async (url) => (String(url).endsWith(".wasm") ? module : stdlib);
  // It would also wait for ever in a browser that can't compile its WebAssembly.
  const compiled = WebAssembly.compileStreaming(module.clone());
  const loading = loadPyodide({
    createPyodideModule,
    indexURL: base,
    lockFileContents: { info: manifest.pyodide, packages: {} } as PyodideConfig["lockFileContents"],
    packageBaseUrl: base,
  });
  const [python] = await Promise.all([loading, compiled]);
  unpack(python, await core.arrayBuffer());
  return python;
}

/** The parts of the site that have not been needed yet. */
export class Parts {
  private readonly waiting: Set<Part>;

  constructor(
    private readonly python: PyodideAPI,
    manifest: Manifest,
    private readonly base: string,
  ) {
    this.waiting = new Set(manifest.parts);
  }

  /** Makes a module importable. Returns the message for the user if its part can't be fetched. */
  provide(module: string): string | undefined {
    const part = [...this.waiting].find(({ modules }) => modules.includes(module));
    if (!part) return;
    const archive = fetchPart(part, this.base);
    if (!archive)
      return `This needs ${part.title}, which can't be loaded. If you are online, reload the page.`;
    unpack(this.python, archive);
    this.waiting.delete(part);
    post({ fetched: part });
  }
}

/** An import can't wait for a promise, but a worker may block on a request. */
function fetchPart(part: Part, base: string): ArrayBuffer | null {
  post({ activity: { text: `Loading ${part.title}` } });
  const request = new XMLHttpRequest();
  request.open("GET", new URL(part.path, base), false);
  request.responseType = "arraybuffer";
  try {
    request.send();
  } catch {
    return null;
  }
  return request.status === 200 && request.response.byteLength === part.bytes ? request.response : null;
}
