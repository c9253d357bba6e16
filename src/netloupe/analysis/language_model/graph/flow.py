"""A graph's operations as one data flow, across the borders of layers and of the subgraphs that surely run."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from netloupe import limits, ops
from netloupe.model import Dim, Fact, Graph, Node, Shape, Tensor, Value
from netloupe.model.facts import Table
from netloupe.model.shape import element_count
from netloupe.ops import Lowered, Op, Slot, Step

PRODUCTS = (ops.Dense, ops.MatMul, ops.Einsum, ops.ExpertDense, ops.Conv, ops.Attention)
_MAX_NEARBY = 200
"""Most operations that `Datum.nearby` visits. The parts of one attention layer lie far closer together."""
_MAX_INPUTS = 4096
"""Most inputs with a bit of their own. Further ones share a bit, which keeps `Datum.sources` small."""
_NOTHING = Fact()
_STATE = 1
"""The bit of `Datum.sources` for all variables."""


class Datum:
    """One value of the flow: an operation's result, an input or a weight."""

    __slots__ = ("fact", "inputs", "op", "sources", "weight")

    def __init__(
        self, fact: Fact, op: Op | None = None, inputs: Sequence[Datum | None] = (), weight: Tensor | None = None
    ) -> None:
        self.fact = fact
        self.op = op
        self.inputs = inputs
        self.sources = _STATE if isinstance(op, ops.ReadState) else 0
        """A bit for each of the graph's inputs on whose elements it depends. 0 for a constant."""
        self.weight = weight
        """For a constant, the largest weight that it is made from."""
        if not isinstance(op, ops.ShapeOf):
            for operand in self.operands:
                self.sources |= operand.sources
                if operand.weight and (self.weight is None or (operand.weight.size or 0) > (self.weight.size or 0)):
                    self.weight = operand.weight
        if self.sources:
            self.weight = None

    @property
    def operands(self) -> list[Datum]:
        return [operand for operand in self.inputs if operand]

    @property
    def shape(self) -> Shape | None:
        return self.fact.shape

    @property
    def size(self) -> int | None:
        return element_count(self.fact.shape)

    def dim(self, axis: int) -> Dim:
        shape = self.fact.shape or ()
        return shape[axis] if -len(shape) <= axis < len(shape) else None

    @property
    def macs(self) -> Dim:
        """The MACs of the operation that produces this value."""
        if self.op is None or not isinstance(self.op, PRODUCTS):
            return 0
        operation: Op = self.op
        try:
            return operation.infer(*(operand and operand.fact for operand in self.inputs)).macs
        except ops.ShapeError:  # a stored shape may contradict what the lowering saw
            return None

    def nearby(self, stops_at: Callable[[Datum], bool]) -> Iterator[Datum]:
        """This value and its ancestors, the nearest first, but not beyond products and `stops_at`."""
        waiting, seen = deque([self]), {self}
        while waiting and len(seen) < _MAX_NEARBY:
            yield (datum := waiting.popleft())
            if not (isinstance(datum.op, (*PRODUCTS, ops.ShapeOf)) or stops_at(datum)):
                fresh = [operand for operand in datum.operands if operand not in seen]
                seen.update(fresh)
                waiting.extend(fresh)


class Flow:
    def __init__(self, graph: Graph, table: Table[Lowered], most_layers: int | None = None) -> None:
        """With `most_layers`, only that many layers at the start of each graph are followed."""
        self._most_layers = most_layers
        self.results: list[Datum] = []
        """The first result of every operation, in order."""
        self.branches: list[Datum] = []
        """The conditions of the branches that were not followed, since it is not known which runs."""
        self.inputs = {value: Datum(table.facts.get(value, _NOTHING)) for value in graph.inputs}
        for index, datum in enumerate(self.inputs.values()):
            datum.sources = 2 << min(index, _MAX_INPUTS)
        self._layers_left = limits.REPEATED_INFERENCE.most
        self.outputs = [datum for datum in self._follow(graph, table, dict(self.inputs)) if datum]

    def _follow(self, graph: Graph, table: Table[Lowered], data: dict[Value, Datum]) -> list[Datum | None]:
        """Adds a graph's operations, and returns its outputs. Inference has already bounded the bodies' depth."""

        def datum_of(value: Value) -> Datum | None:
            if value not in data and not value.absent:
                data[value] = Datum(table.facts.get(value, _NOTHING), weight=value.constant)
            return data.get(value)

        self._layers_left -= len(graph.nodes)
        for node, lowered in islice(zip(graph.nodes, table.layers, strict=True), self._most_layers):
            operands = list(map(datum_of, node.inputs))
            results = self._add_layer(node, lowered, operands, table)
            for index, value in enumerate(node.outputs):
                if value not in data:
                    fact = table.facts.get(value, _NOTHING)
                    datum = results[index] if index < len(results) else None
                    data[value] = datum = datum or Datum(fact, ops.Opaque((fact,)), operands)
                    if datum.op and fact.shape is not None:
                        datum.fact = fact
        return list(map(datum_of, graph.outputs))

    def _add_layer(
        self, node: Node, lowered: Lowered, operands: Sequence[Datum | None], table: Table[Lowered]
    ) -> list[Datum | None]:
        weights = node.stored_weights or table.weights.get(node) or ()
        by_step: list[Sequence[Datum | None]] = []

        def datum_in(slot: Slot | None) -> Datum | None:
            if slot is None:
                return None
            if slot.source == "weight":
                return Datum(slot.fact, weight=weights[slot.index] if 0 <= slot.index < len(weights) else None)
            data, index = (operands, slot.index) if slot.source == "input" else (by_step[slot.index], slot.output)
            return data[index] if index < len(data) else None

        for step in lowered.steps:
            by_step.append(self._add_step(step, lowered, list(map(datum_in, step.inputs))))
        return list(map(datum_in, lowered.outputs))

    def _add_step(self, step: Step, lowered: Lowered, operands: list[Datum | None]) -> Sequence[Datum | None]:
        op = step.op
        if isinstance(op, ops.Identity):
            return operands
        if isinstance(op, ops.Call) and not op.is_setup and self._layers_left > 0:
            body = dict(lowered.bodies)[op.body]
            given = {value: datum for value, datum in zip(body.graph.inputs, operands, strict=False) if datum}
            return self._follow(body.graph, body.table, given)
        if isinstance(op, ops.If) and operands[0]:
            self.branches.append(operands[0])
        results = [Datum(slot.fact, op, operands) for slot in step.outputs]
        self.results += results[:1]
        return results
