"""Shapes that the reader needs before its graph is complete: a SplitTable has as many outputs as an axis is long."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe import budget
from netloupe.formats.bigdl.flows import MAX_INFERRED_TABLE_LENGTH
from netloupe.formats.bigdl.lower.settings import axis_of
from netloupe.inference.engine import Stepwise
from netloupe.model import Node, Shape, Value
from netloupe.rules import Semantics, ShapeError

InputShapes = dict[Value, Callable[[], Shape | None]]
"""For each input of a graph, a function that gives its shape. In a subgraph, that infers the outer graph."""


class EarlyShapes:
    """Infers shapes in one unfinished graph, on demand and only for the layers added since the last request."""

    def __init__(self, semantics: Semantics, nodes: Sequence[Node], inputs: InputShapes) -> None:
        """`nodes` and `inputs` are live: the reader keeps adding to them."""
        self._semantics = semantics
        self._nodes = nodes
        self._inputs = inputs
        self._inference: Stepwise | None = None
        self._inferred = 0

    def forget(self, node: Node) -> None:
        """Mark a layer that has gained ports, so that it and the layers after it are inferred again."""
        self._inferred = min(self._inferred, node.index)

    def shape(self, value: Value, before: int) -> Shape | None:
        """The shape of a value that the layer at the index `before` reads."""
        if value in self._inputs:
            return self._inputs[value]()
        inference = self._inference = self._inference or Stepwise(self._semantics)
        for node in self._nodes[self._inferred : before]:
            budget.spend(len(node.inputs) + len(node.outputs))
            for operand in filter(self._inputs.__contains__, node.inputs):
                inference.give(operand, self._inputs[operand]())
            if node.kind != "input":
                inference.visit(node)
        self._inferred = max(self._inferred, before)
        return inference.shape(value)

    def table_length(self, node: Node, value: Value) -> int | None:
        """How many parts a splitting layer makes of this input, if that is known and within the limit."""
        length = node.get("num") or _size_of_split_axis(node, self.shape(value, node.index))
        return length if isinstance(length, int) and 0 < length <= MAX_INFERRED_TABLE_LENGTH else None


def _size_of_split_axis(node: Node, shape: Shape | None) -> object:
    dimension, sample_rank = node.get("dimension"), node.get("nInputDims", 0)
    if shape is None or not isinstance(dimension, int) or not isinstance(sample_rank, int):
        return None
    try:
        return shape[axis_of(dimension, len(shape), sample_rank)]
    except ShapeError:
        return None
