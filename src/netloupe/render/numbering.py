"""A graph's connections as lists of integers, which are several times faster to scan than its objects."""

from __future__ import annotations

from netloupe.model import Graph, Value

NOWHERE = -1


class Numbering:
    """Ids for all values that a graph uses. They depend only on its structure.

    The layers' outputs come first, in order, so a value's id follows from its producer without a lookup table.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.values: list[Value] = []
        """The value with each id."""
        self.writers: list[int] = []
        """For each value, the index of the node that writes it, or `NOWHERE`."""
        self.write_starts = [0]
        """The outputs of node n have the ids from `write_starts[n]` up to `write_starts[n + 1]`."""
        self.reads: list[int] = []
        self.read_starts = [0]
        """The inputs of node n are the `reads` from `read_starts[n]` up to `read_starts[n + 1]`."""
        self._others: dict[Value, int] = {}
        """The ids of the values whose producer, if any, is in another graph."""
        inputs = self._number_outputs()
        for value in graph.inputs:
            self.id_of(value)
        self.reads += map(self.id_of, inputs)
        for value in graph.outputs:
            self.id_of(value)

    def _number_outputs(self) -> list[Value]:
        """Number the layers' outputs. Returns the inputs of all layers, collected in the same pass."""
        values, writers = self.values, self.writers
        inputs: list[Value] = []
        for node in self._graph.nodes:
            inputs += node.inputs
            self.read_starts.append(len(inputs))
            for value in node.outputs:
                if value.producer is not node:
                    self._others[value] = len(values)
                values.append(value)
                writers.append(node.index)
            self.write_starts.append(len(values))
        return inputs

    def id_of(self, value: Value) -> int:
        producer = value.producer
        if producer is not None and producer.graph is self._graph:
            return self.write_starts[producer.index] + value.port
        id = self._others.setdefault(value, len(self.values))
        if id == len(self.values):
            self.values.append(value)
            self.writers.append(NOWHERE)
        return id
