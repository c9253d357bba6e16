/** A viewer's state without a document, on a real Python session. */

import { spawn } from "node:child_process";
import { setMaxListeners } from "node:events";
import { createInterface } from "node:readline";
import { after } from "node:test";
import type { Part } from "../src/protocol";
import { entranceOf } from "../src/state/places";
import { createViewer, type Viewer } from "../src/state/viewer";
import type { Transport } from "../src/transport";

// As for a user who has asked for reduced motion: the camera jumps.
Object.assign(globalThis, { matchMedia: () => ({ matches: true, addEventListener() {} }) });

const python = spawn(String(process.env.PYTHON), ["-m", "tests.page.bridge"], {
  stdio: ["pipe", "pipe", "inherit"],
});
const waiting: ((reply: { answer?: unknown; error?: string }) => void)[] = [];
createInterface({ input: python.stdout }).on("line", (line) => waiting.shift()?.(JSON.parse(line)));
python.on("exit", (status) => status && process.exit(status));
const lifetime = new AbortController();
setMaxListeners(0, lifetime.signal);
after(() => {
  lifetime.abort();
  python.stdin.end();
});

let sessions = 0;

export class Server {
  isDown = false;
  private readonly key = String(sessions++);

  async ask(name: string, params: object, signal?: AbortSignal) {
    if (this.isDown) throw new Error("The server does not answer.");
    python.stdin.write(`${JSON.stringify([this.key, name, params])}\n`);
    const { answer, error } = await new Promise<{ answer?: unknown; error?: string }>((done) =>
      waiting.push(done),
    );
    signal?.throwIfAborted();
    if (error) throw new Error(error);
    return answer;
  }

  /** Opens a new file, or reads a known one again. No page hears of it yet. */
  save(path: string, text: string) {
    return this.ask("save", { path, text });
  }

  async page(link = ""): Promise<Page> {
    const transport = { offers: () => true, request: this.ask.bind(this) } as unknown as Transport;
    const page = new Page(this, createViewer(transport, {}, lifetime.signal));
    page.viewer.stage.viewport.resize(900, 600);
    await page.viewer.tabs.openLink(link);
    return page.settled();
  }
}

/** Opens files, each given as its path and its text, and a page on the first. */
export async function pageOf(...files: [path: string, text: string][]): Promise<Page> {
  const server = new Server();
  for (const [path, text] of files) await server.save(path, text);
  return server.page();
}

export class Page {
  constructor(
    readonly server: Server,
    readonly viewer: Viewer,
  ) {}

  get scene() {
    const scene = this.viewer.stage.scene.value;
    if (!scene) throw new Error(`nothing is on show: ${this.viewer.graph.error.value}`);
    return scene;
  }

  get structure() {
    const structure = this.viewer.stage.structure.value;
    if (!structure) throw new Error("the structure has not arrived");
    return structure;
  }

  async settled(): Promise<this> {
    while (this.viewer.busy.value) await new Promise((done) => setTimeout(done));
    await this.viewer.graph.loadStructure();
    return this;
  }

  async edit(path: string, text: string): Promise<void> {
    await this.server.save(path, text);
    await this.viewer.tabs.refresh();
    await this.settled();
  }

  async run(...commands: string[]): Promise<void> {
    for (const id of commands) {
      this.viewer.commands.run(id);
      await this.settled();
    }
  }

  layer(name: string) {
    return { kind: "node", node: this.structure.layerNames.idsOf(name)[0] } as const;
  }

  value(name: string) {
    return { kind: "value", value: this.structure.valueNames.idsOf(name)[0] } as const;
  }

  group(title: string) {
    return {
      kind: "group",
      group: this.structure.groups.findIndex((group) => group.title === title),
    } as const;
  }

  nameOf(part: Part | null | undefined): string | null {
    const { structure } = this;
    if (!part) return null;
    if (part.kind === "value") return structure.valueNames.nameOf(part.value);
    if (part.kind === "group") return structure.groups[part.group].title;
    const layer = structure.title(part.node ?? -1);
    return part.kind === "node" ? layer : `${layer}.${structure.weights[part.node ?? -1][part.slot]}`;
  }

  get selected() {
    return this.nameOf(this.viewer.stage.selection.value);
  }

  get folded() {
    return [...this.viewer.graph.folded.value].map((group) => this.structure.groups[group].title).sort();
  }

  get litLayers() {
    const lit = this.viewer.stage.traced.value?.nodes ?? [];
    return [...lit.keys()].flatMap((node) => (lit[node] ? this.structure.title(node) : [])).sort();
  }

  get litCards() {
    const lit = this.viewer.stage.traced.value?.cards ?? [];
    return [...lit.keys()]
      .flatMap((card) => (lit[card] ? (this.nameOf(this.scene.partOf(card)) ?? "") : []))
      .sort();
  }

  /** Where a part is, in pixels from the middle of the canvas. */
  spotOf(part: Part): number[] {
    const { x, y, scale } = this.viewer.stage.viewport.camera.value;
    const point = entranceOf(this.scene, part);
    return point ? [Math.round((point.x - x) * scale), Math.round((point.y - y) * scale)] : [];
  }
}
