/** All of the widget that a notebook may save. The viewer itself comes from the kernel, once for each page. */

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
  // This stays for good in a notebook that is read without its kernel.
  const standIn = el.appendChild(el.ownerDocument.createElement("div"));
  standIn.className = "jp-RenderedHTMLCommon";
  standIn.innerHTML = model.get("_summary");
  const note = standIn.appendChild(el.ownerDocument.createElement("p"));
  note.textContent = "The viewer opens when the kernel is running and idle.";

  async function start(): Promise<void> {
    // A kernel that is gone or busy must not get an empty viewer just because another widget has brought the bundle.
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
