/** The only widget code that a notebook may save. It fetches the viewer from the kernel, once for each page. */

import type { embed } from "./widget";
import { type Ask, jsonOf, openChannel, type WidgetModel } from "./widget-channel";

interface Bundle {
  embed: typeof embed;
  style: string;
}

const BUNDLES = Symbol.for("netloupe.bundles");

async function bundleOf(digest: string, ask: Ask): Promise<Bundle> {
  const page = globalThis as { [BUNDLES]?: Record<string, Bundle> };
  page[BUNDLES] ??= {};
  if (!page[BUNDLES][digest]) {
    const { script, style } = jsonOf<{ script: string; style: string }>(await ask("bundle", {}));
    const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
    const module = await import(url).finally(() => URL.revokeObjectURL(url));
    page[BUNDLES][digest] ??= { embed: module.embed, style };
  }
  return page[BUNDLES][digest];
}

function render({ model, el }: { model: WidgetModel; el: HTMLElement }): () => void {
  const lifetime = new AbortController();
  const ask = openChannel(model, lifetime.signal);
  // This placeholder stays if the notebook is read without its kernel.
  const standIn = el.appendChild(el.ownerDocument.createElement("div"));
  standIn.className = "jp-RenderedHTMLCommon";
  standIn.innerHTML = model.get("_summary");
  const note = standIn.appendChild(el.ownerDocument.createElement("p"));
  note.textContent = "The viewer opens when the kernel is running and idle.";

  async function start(): Promise<void> {
    // Ask the kernel even if another widget has fetched the bundle, so that a dead or busy one gets no empty viewer.
    const { embed, style } = await bundleOf(jsonOf(await ask("digest", {})), ask);
    if (lifetime.signal.aborted) return;
    standIn.remove();
    embed(el, ask, { style, height: model.get("_height") }, lifetime.signal);
  }
  start().catch((error) => {
    note.textContent = `The viewer did not open: ${error.message}`;
  });
  return () => lifetime.abort();
}

export default { render };
