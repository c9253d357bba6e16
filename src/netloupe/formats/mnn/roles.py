"""Which layers hold the constants, and which only work out sizes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import limits
from netloupe.catalog import kinds
from netloupe.formats.operands import describe_weights, learned_in_bodies, ported_inputs
from netloupe.model import Node, Tensor, Value
from netloupe.model.dtypes import is_float

_MEASURES = ("shape", "rank", "size")
_MOVES = {"cast", "clip", "concat", "gather", "identity", "permute", "slice", "split", "stack", "unstack", "fill"}
_ARITHMETIC = kinds.UNARY | kinds.BINARY | kinds.RESHAPES | kinds.REDUCTIONS | _MOVES
_MOST_SETTINGS = 2 * limits.RANK.most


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
    describe_weights(layers, lambda value: value.constant)


def _is_table(tensor: Tensor) -> bool:
    return is_float(tensor.dtype) and len(tensor.shape or ()) > 1


def _mark_size_arithmetic(nodes: Sequence[Node], results: set[Value]) -> None:
    """Layers that compute on sizes and small constants alone, and whose results serve only as sizes."""
    sizes: set[Value] = set()
    for node in nodes:
        is_on_sizes = all(
            value in sizes or (value.constant and (value.constant.size or 0) <= _MOST_SETTINGS) for value in node.inputs
        )
        if (kind := node.kind) in _MEASURES or (is_on_sizes and kind in _ARITHMETIC):
            sizes.update(node.outputs)
    data = results
    for node in reversed(nodes) if sizes else ():
        node.auxiliary = bool(node.outputs) and sizes.issuperset(node.outputs) and data.isdisjoint(node.outputs)
        if not node.auxiliary:
            settings = {value for port, value in ported_inputs(node) if port.role == "shape"}
            data.update(value for value in node.inputs if value not in settings)
