import { useViewer } from "../chrome";
import { plural } from "../format";
import { Name } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { Menu, type MenuItem } from "../widgets/Menu";

/** Breadcrumbs from a top-level graph down to the displayed one. The last opens a menu of all graphs. */
export function GraphPicker() {
  const viewer = useViewer();
  const graphs = viewer.stage.scene.value?.model.graphs ?? [];
  const current = viewer.graph.id.value;
  if (graphs.length < 2 || !graphs[current]) return null;
  const nameOf = (graph: number) => graphs[graph].name || `Graph ${graph + 1}`;
  const ancestors: number[] = [];
  for (let up = graphs[current].parent; up !== null && !ancestors.includes(up); up = graphs[up].parent) {
    ancestors.unshift(up);
  }
  const sections = () => {
    const bodies = new Map(graphs.map(({ parent }) => [parent, [] as number[]]));
    for (const [graph, { parent }] of graphs.entries()) bodies.get(parent)?.push(graph);
    const itemsUnder = (parent: number | null, indent: number): MenuItem[] =>
      (bodies.get(parent) ?? []).flatMap((graph) => [
        {
          title: nameOf(graph),
          hint: plural(graphs[graph].nodes, "layer"),
          indent,
          isRadio: true,
          checked: graph === current,
          run: () => viewer.tabs.showGraph(graph),
        },
        ...itemsUnder(graph, indent + 1),
      ]);
    return [itemsUnder(null, 0)];
  };
  return (
    <nav class="nl-crumbs" aria-label="Graphs">
      {ancestors.map((graph) => [
        <button
          key={graph}
          type="button"
          class="nl-tool nl-crumb"
          onClick={() => viewer.tabs.showGraph(graph)}
        >
          <Name>{nameOf(graph)}</Name>
        </button>,
        <Icon key={`after ${graph}`} name="right" />,
      ])}
      <Menu label={`Graph: ${nameOf(current)}`} sections={sections}>
        <Name>{nameOf(current)}</Name>
        <Icon name="down" />
      </Menu>
    </nav>
  );
}
