import { signal } from "@preact/signals";

export interface Command {
  id: string;
  title: string;
  section: "File" | "View" | "Find" | "Navigate" | "Groups" | "Differences" | "Help";
  /** Shortcuts such as "Mod+Shift+E", "Space", "ArrowUp" or "?". Mod is Cmd on macOS and Ctrl elsewhere. */
  keys: string[];
  run(): unknown;
  /** May read signals. A command that is not enabled leaves its key to the browser. */
  enabled?(): boolean;
  checked?(): boolean;
  /** Whether its keys are ignored while a panel has the focus. Other keys without Mod are ignored only while typing. */
  canvasOnly?: boolean;
}

export const isEnabled = (command: Command) => command.enabled?.() ?? true;

/** The commands behind keys, menus and buttons. A later command overrides an earlier one with the same id or keys. */
export class Commands {
  readonly all = signal<Command[]>([]);

  /** Registers commands, and returns a function that removes them. */
  add(added: Command[]): () => void {
    this.all.value = [...this.all.peek(), ...added];
    return () => {
      this.all.value = this.all.peek().filter((command) => !added.includes(command));
    };
  }

  find(id: string): Command | undefined {
    return this.all.value.findLast((command) => command.id === id);
  }

  run(id: string): void {
    this.find(id)?.run();
  }
}
