/** The site's web worker: it runs netloupe's Python, and answers the page's requests one at a time. */

import { initWasm, Resvg } from "@resvg/resvg-wasm";
import type { PyodideAPI } from "pyodide";
import { messageOf } from "../transport";
import { linkFile } from "./dropped-files";
import type { Manifest, Reply, Request, ToWorker } from "./messages";
import { post } from "./post";
import { Parts, startPython } from "./runtime";
import { openUrl } from "./web-file";

function rasterize({ FS }: PyodideAPI, svg: string, zoom: number, fontFiles: string[]): Uint8Array {
  const fontBuffers = fontFiles.map((path) => FS.readFile(path));
  const renderer = new Resvg(svg, { font: { fontBuffers }, fitTo: { mode: "zoom", value: zoom } });
  const image = renderer.render();
  const png = image.asPng();
  image.free();
  renderer.free();
  return png;
}

async function start(manifest: Manifest, base: string): Promise<(request: Request) => Promise<Reply>> {
  const python = await startPython(manifest, base);
  const parts = new Parts(python, manifest, base);
  python.registerJsModule("netloupe_worker", {
    openUrl,
    rasterize: (svg: string, zoom: number, ...fonts: string[]) => rasterize(python, svg, zoom, fonts),
  });
  const carrier = python.pyimport("netloupe.viewer.in_browser").BrowserCarrier(
    (module: string) => parts.provide(module),
    (text: string, share: number) => post({ activity: { text, share } }),
  );
  carrier.warm_up();
  let rasterizer: Promise<void> | undefined;

  return async ({ name, params, isForDiff = false, files = [] }) => {
    // resvg can only start asynchronously, which Python could not wait for.
    if (name === "export" && "format" in params && params.format === "png") {
      const error = parts.provide("resvg_py");
      if (error) return { error };
      rasterizer ??= initWasm(python.FS.readFile(python.pyimport("resvg_py").WASM) as BufferSource);
      await rasterizer;
    }
    const proxy = carrier.reply(name, JSON.stringify(params), isForDiff);
    const reply: Reply = proxy.toJs();
    proxy.destroy();
    if (files.length && "json" in reply)
      for (const [index, path] of JSON.parse(reply.json).entries()) linkFile(python, path, files[index]);
    return reply;
  };
}

let answer: (request: Request) => Promise<Reply>;

self.onmessage = async ({ data }: MessageEvent<ToWorker>) => {
  try {
    if ("start" in data) {
      answer = await start(data.start, data.base);
      post({ isReady: true });
    } else {
      const reply = await answer(data.request);
      post({ reply }, "data" in reply ? [reply.data.buffer] : []);
    }
  } catch (error) {
    post({ failure: messageOf(error) });
  }
};
