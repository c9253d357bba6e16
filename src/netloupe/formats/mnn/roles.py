"""Which layers hold the constants, and which only work out sizes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from netloupe import limits
from netloupe.catalog import Port, kinds
from netloupe.formats.operands import describe_weights, learned_in_bodies, ported_inputs
from netloupe.model import Node, Tensor, Value
from netloupe.model.dtypes import is_float

_MEASURES = ("shape", "rank", "size")
_MOVES = {"cast", "clip", "concat", "gather", "identity", "permute", "slice", "split", "stack", "unstack", "fill"}
_ARITHMETIC = kinds.UNARY | kinds.BINARY | kinds.RESHAPES | kinds.REDUCTIONS | _MOVES
_VARY = ("Deconvolution", "DeconvolutionDepthwise", "StridedSlice")
_MAX_SETTINGS = 2 * limits.RANK.most


def assign_roles(nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
    layers = [node for node in nodes if node.inputs]
    for node in layers:
        held = [value.constant for value in node.inputs if value.constant]
        if held or node.subgraphs:
            node.stored_weights = list(dict.fromkeys([*(node.stored_weights or ()), *held, *learned_in_bodies(node)]))
    _mark_size_arithmetic(layers, set(outputs))
    for node in layers:
        if node.auxiliary:
            for tensor in node.stored_weights or ():
                tensor.role = "shape"
        elif node.kind == "gather" and (table := node.inputs[0].constant) and _is_table(table):
            table.label, table.role = "table", "weight"
        elif node.op in _VARY:
            for port, value in _ports(node):
                if port.role and (constant := value.constant) and constant.role == "constant":
                    constant.label, constant.role = port.name, port.role
    describe_weights(layers, lambda value: value.constant)


def _ports(node: Node) -> Iterable[tuple[Port, Value]]:
    """A layer's inputs with their ports: the catalogue's, or ones whose meaning depends on a setting."""
    if node.op not in _VARY:
        return ported_inputs(node)
    if node.op == "StridedSlice":
        names = ("begin", "end", "axes", "steps") if node.get("fromType") else ("begin", "end", "strides")
        return zip((Port(name, role="shape") for name in names), node.inputs[1:], strict=False)
    sizes = [Port("output_shape", role="shape")] if node.get("hasOutputShape") else []
    weights = [Port("filter", role="weight"), Port("offsets", role="bias")][: max(len(node.inputs) - 1 - len(sizes), 0)]
    return zip([*weights, *sizes], node.inputs[1:], strict=False)


def _is_table(tensor: Tensor) -> bool:
    return is_float(tensor.dtype) and len(tensor.shape or ()) > 1


def _mark_size_arithmetic(nodes: Sequence[Node], results: set[Value]) -> None:
    """Mark as auxiliary the layers that compute on sizes and small constants alone to produce only sizes."""
    sizes: set[Value] = set()
    for node in nodes:
        is_on_sizes = all(
            value in sizes or (value.constant and (value.constant.size or 0) <= _MAX_SETTINGS) for value in node.inputs
        )
        if (kind := node.kind) in _MEASURES or (is_on_sizes and kind in _ARITHMETIC):
            sizes.update(node.outputs)
    data = results
    for node in reversed(nodes) if sizes else ():
        node.auxiliary = bool(node.outputs) and sizes.issuperset(node.outputs) and data.isdisjoint(node.outputs)
        if not node.auxiliary:
            settings = {value for port, value in _ports(node) if port.role == "shape"}
            data.update(value for value in node.inputs if value not in settings)
