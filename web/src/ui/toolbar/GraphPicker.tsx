import { useViewer } from "../chrome";
import { plural } from "../format";
import { Icon } from "../widgets/Icon";
import { Menu } from "../widgets/Menu";

/** The way from a top-level graph down to the one on show, which opens the list of all. */
export function GraphPicker() {
  const viewer = useViewer();
  const graphs = viewer.model.value?.graphs ?? [];
  const current = viewer.graph.value;
  if (graphs.length < 2 || !graphs[current]) return null;
  const nameOf = (graph: number) => graphs[graph].name || `Graph ${graph + 1}`;
  const ancestors: number[] = [];
  for (let up = graphs[current].parent; up !== null && !ancestors.includes(up); up = graphs[up].parent) {
    ancestors.unshift(up);
  }
  const sections = () => {
    const items = graphs.map(({ nodes }, graph) => ({
      title: nameOf(graph),
      hint: plural(nodes, "layer"),
      isRadio: true,
      checked: graph === current,
      run: () => viewer.showGraph(graph),
    }));
    return [true, false].map((isTop) =>
      items.filter((_, graph) => (graphs[graph].parent === null) === isTop),
    );
  };
  return (
    <nav class="nl-crumbs" aria-label="Graphs">
      {ancestors.map((graph) => [
        <button key={graph} type="button" class="nl-tool nl-crumb" onClick={() => viewer.showGraph(graph)}>
          <span class="nl-clip">{nameOf(graph)}</span>
        </button>,
        <Icon key={`after ${graph}`} name="right" />,
      ])}
      <Menu label={`Graph: ${nameOf(current)}`} sections={sections}>
        <span class="nl-clip">{nameOf(current)}</span>
        <Icon name="down" />
      </Menu>
    </nav>
  );
}
