import { batch, useSignal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { isSamePart } from "../../graph/parts";
import type { Structure } from "../../graph/structure";
import type { Block, BlockCost, Layers } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { formatCount, formatExact, formatSum } from "../format";
import { AreaHeader, useLateFocus } from "../widgets/Area";
import { Name, Pending, Swatch } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { useRows } from "../widgets/rows";
import { type Line, OutlineTree } from "./outline-tree";
import { hovering, selectedNode } from "./selection";

const ROW_HEIGHT = 26;
const INDENT = 14;
const NO_BLOCKS: Block[] = [];

function CostLine({ label, cost: { parameters, macs } }: { label: string; cost: BlockCost }) {
  const figures = [`${formatSum(parameters, formatCount)} params`];
  if (macs) figures.push(`${formatSum(macs, formatCount)} MACs`);
  return (
    <>
      <span>{label}</span>
      <span class={macs?.[2] ? "nl-copy-formula" : "nl-clip"} title={figures.join("\n")}>
        {figures.join(macs?.[2] ? "\n" : " · ")}
      </span>
    </>
  );
}

function Copies({ block: { copies, hasKnownShapes, each, all } }: { block: Block }) {
  const sameness = `The same operators, settings, wiring and shapes${hasKnownShapes ? "" : ", as far as those are known"}`;
  return (
    <>
      <b class="nl-copies" title={sameness}>
        ×{formatExact(copies.length)} {hasKnownShapes ? "identical" : "alike"}
      </b>
      <div class="nl-copy-costs">
        <CostLine label="each" cost={each} />
        <CostLine label="all" cost={all} />
      </div>
    </>
  );
}

function Tree({ outline, layers, blocks }: { outline: Structure; layers: Layers; blocks: Block[] }) {
  const viewer = useViewer();
  const tree = useMemo(() => new OutlineTree(outline, blocks), [outline, blocks]);
  const opened = useSignal<ReadonlySet<number>>(useMemo(() => tree.dominant(), [tree]));
  const lines = useMemo(() => tree.lines(opened.value), [tree, opened.value]);
  /** The line chosen last. A line for several copies stays active while the first copy is selected. */
  const chosen = useSignal<Line | null>(null);
  const part = viewer.stage.selection.value;
  const standIn = chosen.value && isSamePart(tree.partOf(chosen.value), part) ? chosen.value : null;
  const { kind, id }: Pick<Line, "kind" | "id"> =
    standIn ??
    (part?.kind === "group"
      ? { kind: "branch", id: part.group }
      : { kind: "node", id: selectedNode(viewer) });
  useLayoutEffect(() => {
    const closed = [...tree.around(kind, id)].filter((branch) => !opened.value.has(branch));
    if (closed.length) opened.value = new Set([...opened.value, ...closed]);
  }, [kind, id]);

  const rowOf = (wantedKind: Line["kind"], wanted: number) =>
    lines.findIndex((line) => line.kind === wantedKind && line.id === wanted);
  const active = useMemo(() => rowOf(kind, id), [lines, kind, id]);
  const activate = (row: number) => {
    // Stepping down from a block skips its cost rows. Any other move onto them selects the block.
    const next = row === active + 1 ? lines[active + (lines[active] ? tree.rowsOf(lines[active]) : 1)] : null;
    const line: Line = next ?? (lines[row].kind === "costs" ? { ...lines[row], kind: "branch" } : lines[row]);
    batch(() => {
      chosen.value = line;
      viewer.graph.reveal(tree.partOf(line));
    });
  };
  const rows = useRows({ count: lines.length, rowHeight: ROW_HEIGHT, active, activate });
  useLateFocus(rows.scrollerProps.ref);
  const flip = (branch: number) => {
    const next = new Set(opened.value);
    if (!next.delete(branch)) next.add(branch);
    opened.value = next;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const line = lines[active];
    if (!line || !["ArrowLeft", "ArrowRight", "Enter"].includes(event.key) || event.ctrlKey)
      return rows.onKeyDown(event);
    event.preventDefault();
    const [isBranch, isOpen] = [line.kind === "branch", opened.value.has(line.id)];
    if (isBranch && event.key !== (isOpen ? "ArrowRight" : "ArrowLeft")) flip(line.id);
    else if (event.key === "ArrowLeft" && line.parent >= 0) activate(rowOf("branch", line.parent));
    else if (isBranch && isOpen) activate(active + 1);
  };
  const content = (line: Line) => {
    const [op, colour] = line.kind === "node" ? layers.ops[layers.op[line.id]] : [];
    const [group, block] = [outline.groups[line.id], tree.blockOf(line)];
    const twist = (event: Event) => {
      event.stopPropagation();
      flip(line.id);
    };
    return (
      <>
        <span
          class="nl-twist"
          aria-hidden="true"
          style={{ marginLeft: `${line.depth * INDENT}px` }}
          onClick={line.kind === "branch" ? twist : undefined}
        >
          {colour ? <Swatch colour={colour} /> : <Icon name={opened.value.has(line.id) ? "down" : "right"} />}
        </span>
        <Name>{line.kind === "node" ? layers.name[line.id] : (block ?? group).title}</Name>
        {block ? <Copies block={block} /> : <small class="nl-clip">{op ?? formatExact(group.layers)}</small>}
      </>
    );
  };
  const item = (row: number) => {
    const [line, props] = [lines[row], rows.rowProps(row)];
    const height = tree.rowsOf(line);
    return (
      // biome-ignore lint/a11y/useFocusableInteractive: the tree keeps the focus, and names its active item
      <div
        key={row}
        role="treeitem"
        class={`nl-row nl-line${height > 1 ? " nl-block" : ""}`}
        aria-level={line.depth + 1}
        aria-expanded={line.kind === "branch" ? opened.value.has(line.id) : undefined}
        onDblClick={() => line.kind === "branch" && flip(line.id)}
        {...props}
        style={{ ...props.style, height: `${height * ROW_HEIGHT}px` }}
        {...hovering(viewer, tree.partOf(line))}
      >
        {content(line)}
      </div>
    );
  };
  return (
    <div
      class="nl-scroll"
      role="tree"
      aria-label="Outline"
      aria-activedescendant={rows.activeId}
      tabIndex={0}
      data-focus
      onKeyDown={onKeyDown}
      {...rows.scrollerProps}
    >
      <div class="nl-rows" style={rows.spacerStyle}>
        {rows.inSight.filter((row) => lines[row].kind !== "costs").map(item)}
      </div>
    </div>
  );
}

export function OutlinePanel() {
  const { subject, stage } = useViewer();
  const [structure, layers, blocks] = [
    stage.structure.value,
    useAnswer("layers", {}),
    useAnswer("blocks", {}),
  ];
  return (
    <>
      <AreaHeader area="side">
        <h2>Outline</h2>
      </AreaHeader>
      {structure && layers.data && !layers.isStale && !blocks.isStale ? (
        <Tree
          key={subject.value}
          outline={structure}
          layers={layers.data}
          blocks={blocks.data ?? NO_BLOCKS}
        />
      ) : (
        <Pending error={layers.error} />
      )}
    </>
  );
}
