"""The element types of inputs, where a file does not state them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.catalog import kinds
from netloupe.formats.operands import ported_inputs
from netloupe.model import Node, Value
from netloupe.model.dtypes import is_float

_KEEP_TYPE = kinds.RESHAPES | {"permute", "slice", "split", "unstack", "gather", "identity", "expand"}


def guess_types(inputs: Sequence[Value], nodes: Sequence[Node], outside: Mapping[Value, Value]) -> None:
    """An input that is used as indices or as lengths is int64. Any other has the type of the first weights."""
    if all(value.stored_dtype for value in inputs):
        return
    indices: set[Value] = set()
    lengths: set[Value] = set()
    for node in reversed(nodes):
        found = [value for port, value in ported_inputs(node) if port.name in ("indices", "index", "offsets")]
        if node.kind in _KEEP_TYPE and not indices.isdisjoint(node.outputs):
            found += node.inputs[:1]
        for value in found:
            found += [outside[value]] if value in outside else []
        indices.update(found)
        lengths.update(value for port, value in ported_inputs(node) if port.name == "lengths")
        if (node.kind in _KEEP_TYPE or node.op in ("to", "cpu", "as_tensor", "sort")) and not lengths.isdisjoint(node.outputs):
            lengths.update(node.inputs[:1])
    indices |= lengths
    dtypes = (tensor.dtype for node in nodes for tensor in node.stored_weights or () if tensor.role == "weight")
    real = next((dtype for dtype in dtypes if is_float(dtype)), "float32")
    for value in inputs:
        value.stored_dtype = value.stored_dtype or ("int64" if value in indices else real)
