"""Choosing the layers that compute some values from others."""

from __future__ import annotations

from collections.abc import Container, Sequence

from netloupe.convert.part import Part, sets_up, writes_variable
from netloupe.inference import lowering_of
from netloupe.model import Graph, Node, Value


class PartFinder:
    """Finds the layers between values, in time proportional to the size of the part and not of the graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._inputs = set(graph.inputs)
        self._setups = list(filter(sets_up, graph.nodes))
        self._writers = [node for node in graph.nodes if writes_variable(lowering_of(node))]

    def between(self, given: Container[Value], wanted: Sequence[Value]) -> Part:
        """The part that computes `wanted`. Its inputs are the `given` values and the graph inputs that it reads."""
        nodes, read = set(self._setups), dict[Value, None]()
        waiting = list(wanted)

        def add(node: Node | None) -> None:
            if node and node not in nodes:
                nodes.add(node)
                waiting.extend(value for value in node.inputs if not value.absent)

        for value in wanted:
            add(None if value in self._inputs else value.producer)
        for value in waiting:
            if value not in read:
                read[value] = None
                add(None if value in given or value in self._inputs else value.producer)
                # No edge leads from a layer that writes a variable to a later one that reads it.
                if value.producer in nodes and self._writers and (reader := _state_reader(value)):
                    for writer in self._writers:
                        add(writer if writer.index < reader.index else None)
        inputs = [value for value in read if value in self._inputs or (value in given and value.producer not in nodes)]
        starts = [value for value in inputs if value not in self._inputs]
        return Part(self._graph, starts, inputs, wanted, sorted(nodes, key=lambda node: node.index), is_whole=False)


def _state_reader(value: Value) -> Node | None:
    """The layer that writes this value, if it may read a variable."""
    node = value.producer
    return node if node and (node.subgraphs or any(each.dtype == "resource" for each in node.inputs)) else None
