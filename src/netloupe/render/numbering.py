"""A graph's wiring as columns of numbers. A pass over those is several times quicker than one over its objects."""

from __future__ import annotations

from netloupe.model import Graph, Value

NOWHERE = -1


class Numbering:
    """Ids for all values that a graph's layers touch, which follow from its structure alone."""

    def __init__(self, graph: Graph) -> None:
        ids: dict[Value, int] = {}
        reads: list[int] = []
        read_starts = [0]
        writers: list[int] = []

        def number(value: Value) -> int:
            if value not in ids:
                ids[value] = len(ids)
                writers.append(NOWHERE)
            return ids[value]

        for value in graph.inputs:
            number(value)
        for node in graph.nodes:
            for value in node.inputs:
                reads.append(ids.get(value) or number(value))
            read_starts.append(len(reads))
            for value in node.outputs:
                id = ids.setdefault(value, len(writers))
                if id == len(writers):
                    writers.append(node.index)
                else:
                    writers[id] = node.index
        for value in graph.outputs:
            number(value)

        self.ids = ids
        self.values = list(ids)
        """By id."""
        self.writers = writers
        """By value: the index of the node that writes it, or `NOWHERE`."""
        self.reads = reads
        self.read_starts = read_starts
        """The inputs of node n are the `reads` from `read_starts[n]` up to `read_starts[n + 1]`."""
