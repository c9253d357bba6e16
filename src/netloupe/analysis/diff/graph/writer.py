"""Adding vertices and edges to a graph of operations."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import cast

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.vertices import Edge, Move, Operand, Rounding, Vertex
from netloupe.catalog import kinds
from netloupe.model import Fact, Node

_MAX_PER_EDGE = 32
"""Most moves or roundings on one edge. Each edge copies its list, so a longer chain would take quadratic time."""
_FAMILIES: dict[type[ops.Op], str] = {
    ops.Conv: "convolution",
    ops.ConvTranspose: "deconvolution",
    ops.MatMul: "matmul",
    **dict.fromkeys((ops.Pool, ops.AdaptivePool, ops.Reduce), "pool"),
    **dict.fromkeys((ops.Activation, ops.Clip, ops.Unary, ops.PRelu), "activation"),
    **dict.fromkeys((ops.BatchNorm, ops.ChannelAffine), "affine"),
}
_FAMILIES_OF_KINDS = {
    **dict.fromkeys(kinds.ACTIVATIONS | kinds.UNARY, "activation"),
    **dict.fromkeys(kinds.POOLS | kinds.REDUCTIONS, "pool"),
    **dict.fromkeys(kinds.CHANNEL_AFFINE, "affine"),
    **dict.fromkeys(kinds.BINARY, "binary"),
}


@functools.cache
def family_of(kind: type[ops.Op]) -> str:
    return _FAMILIES.get(kind) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower()


def family_of_kind(node: Node) -> str:
    """The family of an opaque layer, taken from its kind because its operations are not known."""
    return node.op if node.kind == "custom" else _FAMILIES_OF_KINDS.get(node.kind, node.kind)


def _as_slices(op: ops.Split) -> Sequence[ops.Op]:
    """A Split as one Slice for each output, so that an edge's size does not grow with the number of outputs."""
    if not all(isinstance(size, int) for size in op.sizes):
        return [op] * len(op.sizes)
    bounds = pairwise(accumulate(cast("Sequence[int]", op.sizes), initial=0))
    return [ops.Slice((ops.Span(op.axis, start, end),)) for start, end in bounds]


class Writer:
    """Collects the vertices of a graph while it is built or rewritten."""

    def __init__(self, is_converted: bool, folds_products: bool = False) -> None:
        self.is_converted = is_converted
        """Whether the other model is in another format or layout, which enables the rewrites that undo converters."""
        self.folds_products = folds_products
        """Whether a product of two constant matrices is folded into a constant."""
        self.has_reset_state = False
        self.vertices: list[Vertex] = []
        self.node: Node | None = None
        """The layer that is being added."""
        self.variables: dict[str, str] = {}
        """Maps each variable's name to a serial number, since converters rename variables."""
        self.dense_layers: dict[Hashable, Vertex] = {}
        """The first dense layer with each combination of input and weights, for reuse."""
        self.dilated: list[Vertex] = []
        """The dilated convolutions that were recovered from SpaceToBatch patterns."""

    def vertex(self, family: str, op: ops.Op | None, operands: Sequence[Operand], facts: Sequence[Fact]) -> Vertex:
        node = self.node
        edges = [x for x in operands if type(x) is Edge]
        vertex = Vertex(family, op, node, operands, edges, facts, node.name if node else "")
        self.vertices.append(vertex)
        return vertex

    def add(self, family: str, op: ops.Op, operands: Sequence[Operand], facts: Sequence[Fact]) -> list[Edge]:
        vertex = self.vertex(family, op, operands, facts)
        return [Edge(vertex, port, fact) for port, fact in enumerate(facts)]

    def moved(self, x: Edge, op: ops.Op, facts: Sequence[Fact] = ()) -> list[Edge]:
        """Returns the outputs of a move applied to `x`, without adding a vertex. Infers `facts` if none are given."""
        assert self.node is not None
        x = self._within_edge_limit(x)
        facts = facts or op.infer(x.fact).outputs
        each = _as_slices(op) if isinstance(op, ops.Split) else [op]
        return [
            replace(x, fact=fact, moves=(*x.moves, Move(own, output, self.node, x.fact, fact)))
            for output, (own, fact) in enumerate(zip(each, facts, strict=True))
        ]

    def rounded(self, x: Edge, rounding: Rounding) -> Edge:
        if x.roundings and x.roundings[-1] == rounding:
            return x
        x = self._within_edge_limit(x)
        return replace(x, roundings=(*x.roundings, rounding))

    def _within_edge_limit(self, x: Edge) -> Edge:
        if max(len(x.moves), len(x.roundings)) < _MAX_PER_EDGE:
            return x
        return replace(self.add("activation", ops.Clip(), [x], [x.fact])[0], codes=x.codes)
