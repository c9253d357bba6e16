/** The viewer inside a notebook's output, behind a shadow root that keeps both sides' styles apart. */

import { effect, type ReadonlySignal, signal } from "@preact/signals";
import { nodeOf } from "../graph/parts";
import { mount } from "../mount";
import type { Viewer } from "../state/viewer";
import type { Transport } from "../transport";
import { type Ask, jsonOf } from "./widget-channel";
import "./widget.css";

/** The requests that a widget does not offer, since it shows only the model that Python gave it. */
const LACKS = ["open", "open-batch", "upload", "example", "close"];

function kernelTransport(ask: Ask): Transport {
  return {
    offers: (name) => !LACKS.includes(name),
    request: async (name, params, signal) => jsonOf(await ask(name, params, signal)),
    async download(name, params) {
      const { file = [name, ""], data } = await ask(name, params);
      return { name: file[0], data: new Blob([data], { type: file[1] }) };
    },
  };
}

/** The notebook's theme. Front ends name their themes differently, so it is inferred from the text colour. */
function themeAround(element: HTMLElement, lifetime: AbortSignal): ReadonlySignal<"light" | "dark"> {
  const theme = signal<"light" | "dark">("light");
  const look = () => {
    const [red, green, blue] = (getComputedStyle(element).color.match(/[\d.]+/g) ?? []).map(Number);
    if (element.isConnected) theme.value = red + green + blue > 384 ? "dark" : "light";
  };
  const [changes, arrival] = [new MutationObserver(look), new ResizeObserver(look)];
  const { documentElement, body } = element.ownerDocument;
  for (const each of [documentElement, body]) changes.observe(each, { attributes: true });
  arrival.observe(element);
  lifetime.addEventListener("abort", () => {
    changes.disconnect();
    arrival.disconnect();
  });
  look();
  return theme;
}

/** Keeps the viewer's keys from the notebook, where D D would delete the cell. Only Save is passed on. */
function shareInput(host: HTMLElement, signal: AbortSignal): void {
  const saves = (event: KeyboardEvent) => (event.ctrlKey || event.metaKey) && event.code === "KeyS";
  host.addEventListener("keydown", (event) => saves(event) || event.stopPropagation());
  // JupyterLab before 4.1 handles keys in the capture phase, unless it finds this attribute.
  addEventListener("keydown", (event) => host.toggleAttribute("data-lm-suppress-shortcuts", !saves(event)), {
    capture: true,
    signal,
  });
  // Until the viewer is clicked, the wheel scrolls the notebook.
  host.addEventListener(
    "wheel",
    (event) => event.ctrlKey || event.metaKey || host.matches(":focus-within") || event.stopPropagation(),
    { capture: true, passive: true },
  );
}

/** A page that was reloaded opens on the layer that Python still has as `selected`. */
async function start({ transport, tabs }: Viewer): Promise<void> {
  const selected = await transport.request("selected", {}).catch(() => null);
  const view =
    selected && ({ selection: { kind: "node", node: selected.node }, revealsSelection: true } as const);
  await tabs.start(view ? { graph: selected.graph, view } : {});
}

export function embed(
  parent: HTMLElement,
  ask: Ask,
  { style, height }: { style: string; height: number },
  lifetime: AbortSignal,
): void {
  const create = (tag: string) => parent.ownerDocument.createElement(tag);
  const host = parent.appendChild(create("div"));
  host.className = "netloupe-widget";
  const shadow = host.attachShadow({ mode: "open" });
  shadow.appendChild(create("style")).textContent = style;
  const frame = shadow.appendChild(create("div"));
  frame.className = "nl-widget";
  frame.style.height = `${height}px`;
  shareInput(host, lifetime);

  const transport = kernelTransport(ask);
  const viewer = mount(frame, transport, { surroundings: themeAround(parent, lifetime), lifetime }, start);
  Object.assign(host, { netloupe: viewer });
  let told = false;
  const effects = [
    effect(() => {
      host.dataset.state = viewer.status.value;
    }),
    effect(() => {
      const part = viewer.stage.selection.value;
      // A new view of the widget has no selection yet, and must not clear that of another.
      told ||= part !== null;
      if (viewer.subject.value && told)
        transport.request("select", { ...viewer.graph.address(), node: nodeOf(part) }).catch(() => {});
    }),
  ];
  lifetime.addEventListener("abort", () => {
    for (const stop of effects) stop();
    host.remove();
  });
}
