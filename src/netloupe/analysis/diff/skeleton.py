"""A graph without its plumbing: the layers that compute, and the inputs, joined directly."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.analysis.diff.idioms import merge_activations
from netloupe.analysis.diff.layouts import only_lays_out
from netloupe.analysis.diff.vertex import Link, Vertex, is_vector
from netloupe.analysis.operations import Operations
from netloupe.catalog import kinds
from netloupe.formats.operands import ported_inputs
from netloupe.model import Graph, Model, Node, Tensor, Value
from netloupe.model.shape import element_count
from netloupe.ops import Binary

_OF_TWO_VALUES = {"scale": "mul", "bias": "add"}
_FAMILIES = {
    **dict.fromkeys(kinds.ACTIVATIONS - {"prelu"}, "activation"),
    **dict.fromkeys(kinds.POOLS - {"unpool"} | {"reduce_mean", "reduce_max"}, "pool"),
    **dict.fromkeys(kinds.RESHAPES, "reshape"),
    **dict.fromkeys(kinds.CHANNEL_AFFINE, "affine"),
}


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
        if is_converted:
            self.vertices = merge_activations(self.vertices)

    def _add_vertex(self, name: str, node: Node | None, outputs: Sequence[Value]) -> Vertex:
        vertex = Vertex(len(self.vertices), name, node, outputs)
        self.vertices.append(vertex)
        self.origins.update((value, (vertex, port)) for port, value in enumerate(outputs))
        return vertex

    def _constant(self, value: Value) -> Tensor | None:
        return value.constant or self._constants.get(value)

    def _add(self, node: Node) -> None:
        kind, first = node.kind, node.inputs[0] if node.inputs else None
        if kind == "constant" and any(value.consumers for value in node.outputs):
            self._constants.update(dict.fromkeys(node.outputs, next(iter(node.weights), None)))
        elif node.outputs and all(self._is_accounted_for(value) for value in node.outputs):
            pass
        elif first is not None and self._passes_on(node, first):
            if first in self.origins:
                self.origins.update(dict.fromkeys(node.outputs, self.origins[first]))
            else:
                self._constants.update((value, _reshaped(self._constant(first), value)) for value in node.outputs)
        elif self._is_converted and node.auxiliary:
            self._constants.update(dict.fromkeys(node.outputs))
        else:
            self._add_vertex(node.name, node, node.outputs)
            return
        self.plumbing.append(node)

    def _is_accounted_for(self, value: Value) -> bool:
        """Whether it is a graph input, or a weight that its readers list."""
        return value in self.origins or bool(value.constant and value.consumers)

    def _passes_on(self, node: Node, first: Value) -> bool:
        kind = node.kind
        if first not in self.origins and self._constant(first) is None:
            return False
        if kind in ("fork", "output", "quantize", "dequantize", "requantize", "fake_quantize"):
            return True
        if first not in self.origins:
            return kind in ("cast", "identity") or (kind in kinds.RESHAPES and self._reads_only_constants(node))
        if not self._is_converted:
            return False
        if kind == "permute" or kind in kinds.RESHAPES:
            return only_lays_out(node)
        if kind == "dropout":  # some formats let it scale
            return Operations(node).scalar in (None, 1)
        return kind == "cast" or (kind == "identity" and len(node.inputs) == 1)

    def _reads_only_constants(self, node: Node) -> bool:
        return not any(value in self.origins for value in node.inputs)

    def _link(self, vertex: Vertex) -> None:
        node = vertex.node
        if node is None:
            return
        vertex.read(Operations(node, self.origins))
        read = [tensor for value in node.inputs if (tensor := self._constant(value))]
        # A layer may list the weights of its bodies, which are compared there.
        inner = {t for body in node.subgraphs.values() for layer in body.nodes for t in layer.weights}
        own = [tensor for tensor in node.weights if tensor not in inner]
        vertex.weights = list(dict.fromkeys([*own, *read]))
        for value in _in_operand_order(vertex, node) if self._is_converted else node.inputs:
            if value in self.origins:
                source, port = self.origins[value]
                vertex.links.append(Link(source, port, value))
                if not source.readers or source.readers[-1] is not vertex:
                    source.readers.append(vertex)
        if len(vertex.links) == 2 and not vertex.weights:
            vertex.kind = _OF_TWO_VALUES.get(vertex.kind, vertex.kind)
        elif vertex.kind == "dropout" and self._is_converted and (scaling := vertex.operations.first(Binary)):
            vertex.kind = scaling.function
        vertex.family = _family(vertex, node)


def _in_operand_order(vertex: Vertex, node: Node) -> Sequence[Value]:
    """A layer's inputs as its operation takes them: a format may have an operator for b - a."""
    step = vertex.work[0] if len(vertex.work) == 1 else None
    operands = step.inputs if step and isinstance(step.op, Binary) and len(node.inputs) == 2 else ()
    is_swapped = [slot and (slot.source, slot.index) for slot in operands] == [("input", 1), ("input", 0)]
    return node.inputs[::-1] if is_swapped else node.inputs


def _family(vertex: Vertex, node: Node) -> str:
    kind = vertex.kind
    if len(vertex.links) == 1:
        if kind == "matmul" and vertex.weights:
            return "dense"
        has_vector = all(map(is_vector, vertex.weights)) if vertex.weights else vertex.scalar() is not None
        if has_vector and (kind in ("add", "sub", "mul") or (kind == "div" and not vertex.is_reversed)):
            return "affine"
    return _FAMILIES.get(kind, node.op if kind == "custom" else kind)


def _reshaped(tensor: Tensor | None, value: Value) -> Tensor | None:
    """A constant as its readers see it."""
    if (
        tensor is None
        or tensor.size is None
        or tensor.shape == value.shape
        or element_count(value.shape) != tensor.size
    ):
        return tensor
    if tensor.quantization and tensor.quantization.axis is not None:
        return tensor
    ports = (port for reader in value.consumers[:1] for port, read in ported_inputs(reader) if read is value)
    port = next((port for port in ports if port.role), None)
    view = Tensor(tensor.name, value.shape, tensor.dtype, tensor.data, quantization=tensor.quantization)
    view.role, view.label = (port.role or tensor.role, port.name) if port else (tensor.role, tensor.label)
    view.axes = port.axes if port and len(port.axes) == len(value.shape or ()) else ""
    return view
