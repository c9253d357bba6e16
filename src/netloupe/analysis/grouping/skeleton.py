"""A graph reduced to the nodes that decide its groups, and `Draft`, a group under construction."""

from __future__ import annotations

from msgspec import Struct

from netloupe.analysis.grouping.tree import Kind
from netloupe.model.graph import Graph


class Skeleton:
    """Sorts nodes into three kinds. Edges that run against the execution order are ignored.

    A follower (a fork, an in-place layer) goes wherever the layer that it reads goes. A satellite
    (a constant, or what is computed from constants alone) goes with its readers. The rest are main.
    """

    def __init__(self, graph: Graph) -> None:
        self.nodes = graph.nodes
        self.kinds = [node.kind for node in graph.nodes]
        self.leaders = list(range(len(graph.nodes)))
        """For each node, the index of the node that it follows, or its own."""
        self.satellites: set[int] = set()
        self.main: list[int] = []
        self.sources: dict[int, tuple[int, ...]] = {}
        """For each main node, the main nodes that it reads."""
        for index, node in enumerate(graph.nodes):
            producers = [v.producer for v in node.inputs if v.constant is None and not v.absent]
            known = [self.leaders[p.index] for p in producers if p and p.graph is graph and p.index < index]
            sources = tuple([source for source in known if source not in self.satellites])
            if len(producers) == len(known) == 1 and (node.in_place or self.kinds[index] == "fork"):
                self.leaders[index] = known[0]
            elif not sources and len(producers) == len(known) and self._is_constant(index):
                self.satellites.add(index)
            else:
                self.main.append(index)
                self.sources[index] = sources

    def is_terminal(self, index: int) -> bool:
        """Whether a node is an input that reads nothing, or an output that nothing reads."""
        if self.kinds[index] == "output":
            return not any(value.consumers for value in self.nodes[index].outputs)
        return self.kinds[index] == "input" and not self.nodes[index].inputs

    def _is_constant(self, index: int) -> bool:
        node = self.nodes[index]
        return bool(node.inputs or self.kinds[index] == "constant") and any(v.consumers for v in node.outputs)


class Draft(Struct, eq=False):
    """A group before it has its id. Its items are main nodes and other drafts."""

    name: str
    kind: Kind
    items: list[int | Draft]
    repeat_key: str
    """Neighbours with the same key count as a repetition."""
    repeats: int = 1
    nodes: list[int] = []
    """All nodes in `items`, at any depth. It is set on construction."""

    def __post_init__(self) -> None:
        self.nodes = [node for item in self.items for node in nodes_of(item)]


Item = int | Draft


def nodes_of(item: Item) -> list[int]:
    return [item] if isinstance(item, int) else item.nodes
