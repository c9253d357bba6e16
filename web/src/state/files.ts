import { signal } from "@preact/signals";
import type { Downloads, Opened } from "../protocol";
import { type Download, messageOf, type Transport } from "../transport";
import type { GraphView } from "./graph-view";
import type { Notices } from "./notices";
import type { Tabs } from "./tabs";

function saveToDisk({ name, data }: Download): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(data);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Opens models and saves files. A failure becomes a notice, or the page's error if no model is displayed. */
export class Files {
  readonly isOpening = signal(false);
  readonly isConverting = signal(false);
  readonly upload = signal<{ name: string; sent: number; total: number } | null>(null);

  constructor(
    private readonly transport: Transport,
    private readonly tabs: Tabs,
    private readonly graph: GraphView,
    private readonly notices: Notices,
  ) {}

  openAddress(address: string): Promise<void> {
    return this.show(() => this.transport.request("open", { address }));
  }

  openExample(): Promise<void> {
    return this.show(() => this.transport.request("example", {}));
  }

  /** Uploads and opens files, whose names may include folders. A weight file goes to the model that lacks it. */
  async open(files: File[]): Promise<void> {
    const send = this.transport.upload?.bind(this.transport);
    if (!files.length || !send) return;
    const name = [...new Set(files.map((file) => file.name.split("/")[0]))].join(", ");
    const total = files.reduce((sum, file) => sum + file.size, 0);
    const report = (sent: number) => {
      this.upload.value = { name, sent, total };
    };
    await this.show(async () => {
      const batch = await send(files, report).finally(() => (this.upload.value = null));
      await this.graph.loadStructure();
      return this.transport.request("open-batch", { batch, model: this.tabs.current.value?.id });
    });
  }

  /** Makes a request about the displayed graph, and saves the file that it returns. */
  async save<Name extends keyof Downloads>(name: Name, params: Downloads[Name]): Promise<void> {
    this.notices.dropError();
    try {
      saveToDisk(await this.transport.download(name, { ...this.graph.address(), ...params }));
    } catch (error) {
      this.notices.complain(messageOf(error));
    }
  }

  /** Like `save`, for work that may take minutes. One conversion runs at a time. */
  async convert(params: Downloads["export"]): Promise<void> {
    if (this.isConverting.peek()) return;
    this.isConverting.value = true;
    await this.save("export", params);
    this.isConverting.value = false;
  }

  private async show(open: () => Promise<Opened>): Promise<void> {
    this.notices.dropError();
    this.isOpening.value = true;
    try {
      const { models, notes, errors } = await open();
      await this.tabs.refresh();
      await this.tabs.showModel(models[0]);
      if (errors.length) this.notices.complain([...notes, ...errors].join("\n"));
      else if (notes.length) this.notices.inform(notes.join("\n"));
    } catch (error) {
      if (this.graph.stage.scene.value) this.notices.complain(messageOf(error));
      else this.graph.error.value = messageOf(error);
    } finally {
      this.isOpening.value = false;
    }
  }
}
