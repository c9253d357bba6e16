"""The pairs of values that should hold the same numbers when both models run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from netloupe.analysis.diff.comparing.tracing import Tracer
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.vertices import Edge, OperationGraph
from netloupe.analysis.diff.pairs import ValuePair
from netloupe.model import Node, Value

_MAX_CANDIDATES = 16


class ValuePairs:
    def __init__(self, graphs: Sequence[OperationGraph], tracer: Tracer) -> None:
        self._graphs, self._tracer = graphs, tracer
        self._results = [set(graph.model.graph.outputs) for graph in graphs]

    def read_by(self, left: Sequence[Node], right: Sequence[Node]) -> list[ValuePair]:
        ours, theirs = (
            [value for node in nodes for value in node.inputs if value.producer not in nodes] for nodes in (left, right)
        )
        return self._among(ours, theirs)

    def written_by(self, left: Sequence[Node], right: Sequence[Node]) -> list[ValuePair]:
        ours, theirs = (
            [v for node in nodes for v in node.outputs if v in results or not set(nodes).issuperset(v.consumers)]
            for nodes, results in zip((left, right), self._results, strict=True)
        )
        return self._among(ours, theirs)

    def of(self, pairs: Iterable[tuple[Value, Value]]) -> list[ValuePair]:
        """For values that are known to belong together."""
        return [self._exact(a, b) or ValuePair(a, b) for a, b in pairs]

    def _among(self, left: Sequence[Value], right: Sequence[Value]) -> list[ValuePair]:
        ours, theirs = (
            [value for value in dict.fromkeys(values) if isinstance(graph.operands.get(value), Edge)]
            for values, graph in zip((left, right), self._graphs, strict=True)
        )
        pairs, lone = [], []
        for value in ours:
            if pair := next(filter(None, (self._exact(value, other) for other in theirs[:_MAX_CANDIDATES])), None):
                pairs.append(pair)
                theirs.remove(pair.right)
            else:
                lone.append(value)
        # After a difference, their elements can't be followed, but values of one shape are still worth comparing.
        rest = zip(lone, theirs, strict=True) if len(lone) == len(theirs) else ()
        return [*pairs, *(ValuePair(a, b) for a, b in rest if self._long_axes(0, a) == self._long_axes(1, b))]

    def _long_axes(self, side: int, value: Value) -> list[object]:
        edge = self._graphs[side].operands[value]
        assert isinstance(edge, Edge)
        return [size for size in edge.fact.shape or () if size != 1]

    def _exact(self, left: Value, right: Value) -> ValuePair | None:
        ours, theirs = self._graphs[0].operands.get(left), self._graphs[1].operands.get(right)
        if not (isinstance(ours, Edge) and isinstance(theirs, Edge)):
            return None
        link = self._tracer.link(ours, theirs)
        alignment, sizes = link.layout.alignment, known_sizes(ours.fact.shape)
        if link.state != "aligned" or alignment is None or not (sizes or alignment.keeps_order):
            return None
        return ValuePair(left, right, alignment.rearrangement(sizes) if sizes else None)
