"""A graph without its plumbing: the layers that compute, and the inputs, joined directly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.analysis.inference import traits_of
from netloupe.catalog import kinds
from netloupe.model import Graph, Model, Node, Tensor, Value
from netloupe.rules import Traits

_LAYOUT_ORDERS = {(0, 2, 3, 1), (0, 3, 1, 2), (1, 2, 0), (2, 0, 1), (0, 2, 3, 4, 1), (0, 4, 1, 2, 3)}
_FAMILIES = {
    **dict.fromkeys(kinds.ACTIVATIONS - {"prelu"}, "activation"),
    **dict.fromkeys(kinds.POOLS - {"unpool"}, "pool"),
    **dict.fromkeys(kinds.RESHAPES, "reshape"),
    **dict.fromkeys(kinds.CHANNEL_AFFINE, "affine"),
}


class Link(NamedTuple):
    source: Vertex
    port: int
    value: Value
    """What the reader gets, after any plumbing."""


class Vertex:
    """A layer that computes, or a graph input."""

    __slots__ = ("family", "index", "links", "name", "node", "outputs", "partner", "readers", "traits", "weights")

    def __init__(self, index: int, name: str, node: Node | None, outputs: Sequence[Value]) -> None:
        self.index = index
        self.name = name
        self.node = node
        """`None` for a graph input."""
        self.outputs = outputs
        self.family = "input"
        """Layers of one family may be each other's counterparts."""
        self.traits = Traits()
        self.weights: list[Tensor] = []
        """Its own, and the constants that it reads."""
        self.links: list[Link] = []
        self.readers: list[Vertex] = []
        self.partner: Vertex | None = None

    @property
    def is_fusable(self) -> bool:
        """Whether a converter may merge it into a neighbour."""
        return len(self.links) == 1 and self.family in ("activation", "affine", "pad", "reshape")

    @property
    def completes_a_norm(self) -> bool:
        """Whether it is the learned half of a batch norm that other formats write as one layer."""
        if self.family != "affine" or len(self.links) != 1 or not self.node or self.node.kind == "batch_norm":
            return False
        source = self.links[0].source
        return len(source.readers) == 1 and source.node is not None and source.node.kind == "batch_norm"


class Skeleton:
    def __init__(self, model: Model, graph: Graph, is_converted: bool) -> None:
        """Between converted models, more counts as plumbing: dropout, and layout permutes."""
        graph.analyse()
        self.model = model
        self.graph = graph
        self.vertices: list[Vertex] = []
        self.plumbing: list[Node] = []
        self.origins: dict[Value, tuple[Vertex, int]] = {}
        self._is_converted = is_converted
        self._constants: dict[Value, Tensor | None] = {}
        for value in graph.inputs:
            self._add_vertex(value.name, None, [value])
        for node in graph.nodes:
            self._add(node)
        for vertex in self.vertices:
            self._link(vertex)

    def _add_vertex(self, name: str, node: Node | None, outputs: Sequence[Value]) -> Vertex:
        vertex = Vertex(len(self.vertices), name, node, outputs)
        self.vertices.append(vertex)
        self.origins.update((value, (vertex, port)) for port, value in enumerate(outputs))
        return vertex

    def _constant(self, value: Value) -> Tensor | None:
        return value.constant or self._constants.get(value)

    def _add(self, node: Node) -> None:
        kind, first = node.kind, node.inputs[0] if node.inputs else None
        traits = traits_of(node, self.model)
        if kind == "constant" and any(value.consumers for value in node.outputs):
            self._constants.update(dict.fromkeys(node.outputs, next(iter(node.weights), None)))
        elif node.outputs and all(self._is_accounted_for(value) for value in node.outputs):
            pass
        elif first is not None and self._passes_on(node, traits, first):
            if first in self.origins:
                self.origins.update(dict.fromkeys(node.outputs, self.origins[first]))
            else:
                self._constants.update(dict.fromkeys(node.outputs, self._constant(first)))
        elif self._is_converted and node.auxiliary:
            self._constants.update(dict.fromkeys(node.outputs))
        else:
            self._add_vertex(node.name, node, node.outputs).traits = traits
            return
        self.plumbing.append(node)

    def _is_accounted_for(self, value: Value) -> bool:
        """Whether it is a graph input, or a weight that its readers list."""
        return value in self.origins or bool(value.constant and value.consumers)

    def _passes_on(self, node: Node, traits: Traits, first: Value) -> bool:
        kind = node.kind
        if first not in self.origins and self._constant(first) is None:
            return False
        if kind in ("fork", "output", "quantize", "dequantize", "requantize", "fake_quantize"):
            return True
        if first not in self.origins:
            return kind in ("cast", "identity") or (self._is_converted and kind in kinds.RESHAPES)
        if not self._is_converted:
            return False
        if kind == "permute":
            return tuple(traits.settings.get("order", ())) in _LAYOUT_ORDERS
        if kind in kinds.RESHAPES:
            return _only_flattens_for_dense(node) or _keeps_all_but_ones(first, node)
        return kind in ("dropout", "cast") or (kind == "identity" and len(node.inputs) == 1)

    def _link(self, vertex: Vertex) -> None:
        node = vertex.node
        if node is None:
            return
        read = [tensor for value in node.inputs if (tensor := self._constant(value))]
        vertex.weights = list(dict.fromkeys([*node.weights, *read]))
        for value in node.inputs:
            if value in self.origins:
                source, port = self.origins[value]
                vertex.links.append(Link(source, port, value))
                if not source.readers or source.readers[-1] is not vertex:
                    source.readers.append(vertex)
        vertex.family = _family(vertex, node)


def _family(vertex: Vertex, node: Node) -> str:
    kind = node.kind
    if len(vertex.links) == 1 and vertex.weights:
        if kind == "matmul":
            return "dense"
        if kind in ("add", "mul") and all(is_vector(tensor) for tensor in vertex.weights):
            return "affine"
    return _FAMILIES.get(kind, node.op if kind == "custom" else kind)


def is_vector(tensor: Tensor) -> bool:
    return tensor.shape is not None and sum(dim != 1 for dim in tensor.shape) <= 1


def _only_flattens_for_dense(node: Node) -> bool:
    readers = [reader for value in node.outputs for reader in value.consumers]
    return bool(readers) and all(reader.kind == "dense" for reader in readers)


def _keeps_all_but_ones(source: Value, node: Node) -> bool:
    shapes = [value.shape for value in (source, *node.outputs[:1])]
    sizes = [[dim for dim in shape if dim != 1] for shape in shapes if shape is not None and None not in shape]
    return len(sizes) == 2 and sizes[0] == sizes[1]
