import { useSignal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import type { Structure } from "../../graph/structure";
import type { Layers, Part } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { formatExact } from "../format";
import { AreaHeader, useLateFocus } from "../widgets/Area";
import { Name, Pending, Swatch } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { useRows } from "../widgets/rows";
import { hovering, selectedNode } from "./selection";

const ROW_HEIGHT = 26;
const INDENT = 14;

interface Line {
  isGroup: boolean;
  id: number;
  parent: number;
  depth: number;
}

const partOf = ({ isGroup, id }: Line): Part =>
  isGroup ? { kind: "group", group: id } : { kind: "node", node: id };

/** What each group holds, in the order of the layers. The top level is under -1. */
function childrenOf({ groups, nodeGroups }: Structure): Map<number, Omit<Line, "depth">[]> {
  const children = new Map<number, Omit<Line, "depth">[]>([[-1, []]]);
  nodeGroups.forEach((parent, id) => {
    let line = { isGroup: false, id, parent };
    while (!children.has(line.parent)) {
      children.set(line.parent, [line]);
      line = { isGroup: true, id: line.parent, parent: groups[line.parent].parent };
    }
    children.get(line.parent)?.push(line);
  });
  return children;
}

/** The groups that hold most of the graph, and would tell nothing if closed. */
function dominantGroups({ groups, nodeGroups }: Structure): Set<number> {
  return new Set(groups.flatMap(({ layers }, id) => (layers > nodeGroups.length / 2 ? id : [])));
}

function linesOf(children: ReturnType<typeof childrenOf>, opened: ReadonlySet<number>): Line[] {
  const lines: Line[] = [];
  const add = (group: number, depth: number) => {
    for (const child of children.get(group) ?? []) {
      lines.push({ ...child, depth });
      if (child.isGroup && opened.has(child.id)) add(child.id, depth + 1);
    }
  };
  add(-1, 0);
  return lines;
}

function Tree({ outline, layers }: { outline: Structure; layers: Layers }) {
  const viewer = useViewer();
  const opened = useSignal<ReadonlySet<number>>(useMemo(() => dominantGroups(outline), [outline]));
  const children = useMemo(() => childrenOf(outline), [outline]);
  const lines = useMemo(() => linesOf(children, opened.value), [children, opened.value]);
  const part = viewer.stage.selection.value;
  const [isGroup, id] = part?.kind === "group" ? [true, part.group] : [false, selectedNode(viewer)];
  useLayoutEffect(() => {
    const closed = [];
    const parent = (isGroup ? outline.groups[id]?.parent : outline.nodeGroups[id]) ?? -1;
    for (let up = parent; up >= 0; up = outline.groups[up].parent) if (!opened.value.has(up)) closed.push(up);
    if (closed.length) opened.value = new Set([...opened.value, ...closed]);
  }, [isGroup, id]);

  const rowOf = (group: boolean, wanted: number) =>
    lines.findIndex((line) => line.isGroup === group && line.id === wanted);
  const active = useMemo(() => rowOf(isGroup, id), [lines, isGroup, id]);
  const activate = (row: number) => viewer.graph.reveal(partOf(lines[row]));
  const rows = useRows({ count: lines.length, rowHeight: ROW_HEIGHT, active, activate });
  useLateFocus(rows.scrollerProps.ref);
  const flip = (group: number) => {
    const next = new Set(opened.value);
    if (!next.delete(group)) next.add(group);
    opened.value = next;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const line = lines[active];
    if (!line || !["ArrowLeft", "ArrowRight", "Enter"].includes(event.key) || event.ctrlKey)
      return rows.onKeyDown(event);
    event.preventDefault();
    const isOpen = opened.value.has(line.id);
    if (line.isGroup && event.key !== (isOpen ? "ArrowRight" : "ArrowLeft")) flip(line.id);
    else if (event.key === "ArrowLeft" && line.parent >= 0) activate(rowOf(true, line.parent));
    else if (line.isGroup && isOpen) activate(active + 1);
  };
  const content = (line: Line) => {
    const [op, colour] = line.isGroup ? [] : layers.ops[layers.op[line.id]];
    const group = outline.groups[line.id];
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
          onClick={line.isGroup ? twist : undefined}
        >
          {colour ? <Swatch colour={colour} /> : <Icon name={opened.value.has(line.id) ? "down" : "right"} />}
        </span>
        <Name>{line.isGroup ? group.title : layers.name[line.id]}</Name>
        <small class="nl-clip">{op ?? formatExact(group.layers)}</small>
      </>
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
        {rows.inSight.map((row) => (
          // biome-ignore lint/a11y/useFocusableInteractive: the tree keeps the focus, and names its active item
          <div
            key={row}
            role="treeitem"
            class="nl-row nl-line"
            aria-level={lines[row].depth + 1}
            aria-expanded={lines[row].isGroup ? opened.value.has(lines[row].id) : undefined}
            onDblClick={() => lines[row].isGroup && flip(lines[row].id)}
            {...rows.rowProps(row)}
            {...hovering(viewer, partOf(lines[row]))}
          >
            {content(lines[row])}
          </div>
        ))}
      </div>
    </div>
  );
}

export function OutlinePanel() {
  const { subject, stage } = useViewer();
  const [structure, layers] = [stage.structure.value, useAnswer("layers", {})];
  return (
    <>
      <AreaHeader area="side">
        <h2>Outline</h2>
      </AreaHeader>
      {structure && layers.data && !layers.isStale ? (
        <Tree key={subject.value} outline={structure} layers={layers.data} />
      ) : (
        <Pending error={layers.error} />
      )}
    </>
  );
}
