"""The pairs of values that should hold the same numbers when both models run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from netloupe.analysis.diff.comparing.edges import EdgeChecker
from netloupe.analysis.diff.elements.alignment import Alignment
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.vertices import Edge, OperationGraph, Vertex
from netloupe.analysis.diff.pairs import ValuePair
from netloupe.model import Node, Value
from netloupe.model.shape import element_count

_MAX_CANDIDATES = 16
_Computed = tuple[Value, Edge]


class ValuePairs:
    def __init__(self, graphs: Sequence[OperationGraph], edges: EdgeChecker) -> None:
        self._graphs, self._edges = graphs, edges
        self._results = {value for graph in graphs for value in graph.model.graph.outputs}
        self._at_fault = {move.node for blame in edges.blames for move in (*blame.left, *blame.right)}

    def read_by(self, left: Sequence[Node], right: Sequence[Node]) -> list[ValuePair]:
        if not self._edges.other_inputs.isdisjoint(left):
            return []
        sides = []
        for side, nodes in enumerate((left, right)):
            own = set(nodes)
            values = self._computed(side, (v for node in nodes for v in node.inputs if v.producer not in own))
            sides.append([(value, edge) for value, edge in values if own.isdisjoint(edge.source.nodes)])
        return self._among(*sides)

    def written_by(self, left: Sequence[Node], right: Sequence[Node]) -> list[ValuePair]:
        sides = []
        for side, nodes in enumerate((left, right)):
            own = set(nodes)
            leaving = (
                v for node in nodes for v in node.outputs if v in self._results or not own.issuperset(v.consumers)
            )
            # A value that only returns to the same layers through a cast is not an output of the match.
            sides.append([each for each in self._computed(side, leaving) if not _stays_within(each[1], own)])
        return self._among(*sides)

    def of(self, pairs: Iterable[tuple[Value, Value]]) -> list[ValuePair]:
        """The `ValuePair`s for values that are already known to correspond, such as the models' inputs or outputs."""
        found = ((a, b, self._among(self._computed(0, [a]), self._computed(1, [b]))) for a, b in pairs)
        return [paired[0] if paired else ValuePair(a, b) for a, b, paired in found]

    def _computed(self, side: int, values: Iterable[Value]) -> list[_Computed]:
        operands = self._graphs[side].operands
        edges = [(value, edge) for value in dict.fromkeys(values) if isinstance(edge := operands.get(value), Edge)]
        return [(value, edge) for value, edge in edges if self._has_counterpart(edge.source)]

    def _has_counterpart(self, vertex: Vertex) -> bool:
        """Whether the other model computes this vertex's result too. It does not if a converter moved a constant past
        the vertex, or folded a later scale or bias into it.
        """
        groups = self._edges.groups
        is_half_done = len(vertex.readers) == 1 and vertex.readers[0].family == "affine" and vertex in groups
        is_half_done = is_half_done and groups.get(vertex.readers[0]) is groups[vertex]
        return not is_half_done and vertex not in self._edges.other_results

    def _among(self, left: Sequence[_Computed], right: list[_Computed]) -> list[ValuePair]:
        pairs, lone = [], []
        for ours in left:
            followed = ((each, self._followed(ours[1], each[1])) for each in right[:_MAX_CANDIDATES])
            if found := next(((each, pair) for each, way in followed if (pair := _pair(ours, each, way))), None):
                right.remove(found[0])
                pairs.append(found[1])
            else:
                lone.append(ours)
        # After a difference the elements can't be traced, but the values are still worth comparing.
        rest = list(zip(lone, right, strict=True)) if len(lone) == len(right) else []
        # If no move is at fault, values that take different elements of one source are intermediate steps, not a pair.
        rest = [(a, b) for a, b in rest if self._edges.blames or self._edges.link(a[1], b[1]).state != "moved"]
        guessed = (_pair(a, b, self._edges.conventional_layout(a[1].fact, b[1].fact).alignment) for a, b in rest)
        return [*pairs, *filter(None, guessed)]

    def _followed(self, left: Edge, right: Edge) -> Alignment | None:
        """The alignment of two edges. `None` through a faulty move, since aligning by it would hide the mistake."""
        link = self._edges.link(left, right)
        moves = (move for move_pair in link.layout.suspects for move in (*move_pair.left, *move_pair.right))
        is_sound = link.state == "aligned" and not any(move.node in self._at_fault for move in moves)
        return link.layout.alignment if is_sound else None


def _stays_within(edge: Edge, nodes: set[Node]) -> bool:
    return edge.source.node in nodes and all(reader.node in nodes for reader in edge.source.readers)


def _pair(left: _Computed, right: _Computed, alignment: Alignment | None) -> ValuePair | None:
    sizes = known_sizes(left[1].fact.shape)
    if alignment is None or element_count(left[1].fact.shape) != element_count(right[1].fact.shape):
        return None
    if (left[1].fact.dtype == "bool") != (right[1].fact.dtype == "bool"):  # any non-zero number may mean true
        return None
    if alignment.keeps_order:
        return ValuePair(left[0], right[0])
    return None if sizes is None else ValuePair(left[0], right[0], alignment.rearrangement(sizes))
