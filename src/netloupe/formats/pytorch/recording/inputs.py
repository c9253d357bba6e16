"""The element types of inputs, where a file does not state them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from netloupe.catalog import kinds
from netloupe.formats.operands import ported_inputs
from netloupe.model import Node, Value
from netloupe.model.dtypes import is_float

_KEEP_TYPE = kinds.RESHAPES | {"permute", "slice", "split", "unstack", "gather", "identity", "expand"}
_ARE_INDICES = ("indices", "index", "offsets")
_COMBINE_INDICES = frozenset(("cat", "stack", "add", "sub", "mul", "floor_divide", "remainder", "clamp", "repeat"))
"""Operators whose operands must all be integers if their result is."""
_COMBINE_MASKS = frozenset(("cat", "stack", "repeat", "bitwise_not", "bitwise_and", "bitwise_or", "__and__", "__or__"))
_PREPARE_LENGTHS = frozenset(("to", "cpu", "as_tensor", "sort"))


def guess_types(inputs: Sequence[Value], nodes: Sequence[Node], outside: Mapping[Value, Value]) -> None:
    """Guess missing input types: int64 for indices and lengths, bool for masks, or else the weights' float type."""
    if all(value.stored_dtype for value in inputs):
        return
    whole = _feeding(nodes, outside, lambda _, port: port in _ARE_INDICES, _COMBINE_INDICES)
    whole |= _feeding(nodes, outside, lambda _, port: port == "lengths", _PREPARE_LENGTHS)
    masks = _feeding(nodes, outside, _is_mask, _COMBINE_MASKS)
    dtypes = (tensor.dtype for node in nodes for tensor in node.stored_weights or () if tensor.role == "weight")
    real = next((dtype for dtype in dtypes if is_float(dtype)), "float32")
    for value in inputs:
        value.stored_dtype = value.stored_dtype or ("int64" if value in whole else "bool" if value in masks else real)


def _is_mask(node: Node, port: str) -> bool:
    return (node.op, port) in (("masked_fill", "mask"), ("masked_select", "mask"), ("where", "condition")) and (
        len(node.inputs) > 1 or bool(node.attributes)  # `where` with one tensor lists its nonzero elements instead
    )


def _feeding(
    nodes: Sequence[Node], outside: Mapping[Value, Value], is_goal: Callable[[Node, str], bool], through: frozenset[str]
) -> set[Value]:
    """The values that reach a port accepted by `is_goal`, perhaps rearranged or via the operators in `through`."""
    feeding: set[Value] = set()
    for node in reversed(nodes):
        found = [value for port, value in ported_inputs(node) if is_goal(node, port.name)]
        if not feeding.isdisjoint(node.outputs):
            only_moves = node.kind in _KEEP_TYPE or (node.op == "to" and not node.attributes and len(node.inputs) == 1)
            found += node.inputs if node.op in through else node.inputs[:1] if only_moves else ()
        for value in found:
            found += [outside[value]] if value in outside else []
        feeding.update(found)
    return feeding
