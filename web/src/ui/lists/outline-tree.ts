/** The outline's lines. Identical groups share one line, under which each copy can be opened. */

import type { Structure } from "../../graph/structure";
import type { Block, Part } from "../../protocol";

export interface Line {
  /** A "costs" line is a placeholder row, which the line above fills with the costs of its identical groups. */
  kind: "node" | "branch" | "costs";
  id: number;
  parent: number;
  depth: number;
}

/** The outline's tree. Its branches are the graph's groups, then one for each set of copies that fills no group. */
export class OutlineTree {
  /** Each branch's parent, or -1 at the top level. */
  private readonly parents: number[];
  private readonly blocks = new Map<number, Block>();
  private readonly children = new Map<number, Omit<Line, "depth">[]>([[-1, []]]);

  constructor(
    private readonly structure: Structure,
    blocks: Block[],
  ) {
    const parents = structure.groups.map(({ parent }) => parent);
    for (const block of blocks) {
      const branch = block.fillsParent ? block.parent : parents.push(block.parent) - 1;
      for (const copy of block.copies) parents[copy] = branch;
      this.blocks.set(branch, block);
    }
    this.parents = parents;
    structure.nodeGroups.forEach((parent, id) => {
      let line: Omit<Line, "depth"> = { kind: "node", id, parent };
      while (!this.children.has(line.parent)) {
        this.children.set(line.parent, [line]);
        line = { kind: "branch", id: line.parent, parent: parents[line.parent] };
      }
      this.children.get(line.parent)?.push(line);
    });
  }

  blockOf({ kind, id }: Line): Block | undefined {
    return kind === "branch" ? this.blocks.get(id) : undefined;
  }

  /** How many rows a line takes. Formulas need more room than numbers. */
  rowsOf(line: Line): number {
    const block = this.blockOf(line);
    return block ? (block.each.macs?.[2] ? 4 : 2) : 1;
  }

  /** Whether the line is a branch added for a set of copies, which is not a group on the canvas. */
  isAdded({ kind, id }: Line): boolean {
    return kind === "branch" && id >= this.structure.groups.length;
  }

  /** The part that choosing a line selects. A branch added for a set of copies selects the first copy. */
  partOf(line: Line): Part {
    if (line.kind === "node") return { kind: "node", node: line.id };
    return { kind: "group", group: (this.isAdded(line) ? this.blockOf(line)?.copies[0] : null) ?? line.id };
  }

  /** The branches that must be open for a node or a branch to have a line. */
  *around(kind: Line["kind"], id: number): Generator<number> {
    const parent = (kind === "node" ? this.structure.nodeGroups[id] : this.parents[id]) ?? -1;
    for (let up = parent; up >= 0; up = this.parents[up]) yield up;
  }

  /** The groups to open at first: those that hold most of the graph, unless their line already summarises copies. */
  dominant(): Set<number> {
    const { groups, nodeGroups } = this.structure;
    const isDominant = (id: number) => groups[id].layers > nodeGroups.length / 2 && !this.blocks.has(id);
    return new Set([...groups.keys()].filter(isDominant));
  }

  lines(opened: ReadonlySet<number>): Line[] {
    const lines: Line[] = [];
    const add = (branch: number, depth: number) => {
      for (const child of this.children.get(branch) ?? []) {
        const line = { ...child, depth };
        lines.push(line);
        for (let row = 1; row < this.rowsOf(line); row++) lines.push({ ...line, kind: "costs" });
        if (line.kind === "branch" && opened.has(line.id)) add(line.id, depth + 1);
      }
    };
    add(-1, 0);
    return lines;
  }
}
