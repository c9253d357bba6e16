"""Sequences of tensors. They have no shape; their contents are the shapes of their items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from netloupe.formats.onnx.shapes.operands import dims_at, dtype_at, number_at, operand, shape_at, stated_dtype
from netloupe.model import Dim, Node, Shape
from netloupe.rules import Outcome, Rule, movement
from netloupe.rules.dims import axis_index, input_shape, replace_dim

_MOST_ITEMS = 1024
NO_SHAPE = "it is a sequence of tensors, not one tensor"


class Items(NamedTuple):
    shapes: Sequence[Shape | None] | None
    dtype: str | None


def _sequence(shapes: Sequence[Shape | None] | None, dtype: str | None) -> Outcome:
    items = Items(shapes if shapes is not None and len(shapes) <= _MOST_ITEMS else None, dtype)
    return Outcome([None], dtypes=["sequence"], reason=NO_SHAPE, contents=[items])


def _items(node: Node) -> Items:
    items = node.inputs[0].contents
    return items if isinstance(items, Items) else Items(None, None)


def _construct(node: Node) -> Outcome:
    dtype = dtype_at(node, 0) if node.inputs else stated_dtype(node, "dtype") or "float32"
    return _sequence([value.current_shape for value in node.inputs], dtype)


def _insert(node: Node) -> Outcome:
    shapes, dtype = _items(node).shapes, dtype_at(node, 1)
    position = number_at(node, 2) if operand(node, 2) else len(shapes or ())
    if shapes is None or position is None:
        return _sequence(None, dtype)
    return _sequence([*shapes[:position], input_shape(node, 1), *shapes[position:]], dtype)


def _erase(node: Node) -> Outcome:
    (shapes, dtype), position = _items(node), number_at(node, 1) if operand(node, 1) else -1
    if shapes is None or position is None:
        return _sequence(None, dtype)
    remaining = list(shapes)
    del remaining[position]
    return _sequence(remaining, dtype)


def _at(node: Node) -> Outcome:
    (shapes, dtype), position = _items(node), number_at(node, 1)
    if not shapes or (position is None and len(set(shapes)) > 1):
        return Outcome([None], dtypes=[dtype], reason="it is an item of a sequence that is not known")
    return Outcome([shapes[position or 0]], dtypes=[dtype])


def _length(node: Node) -> Outcome:
    shapes = _items(node).shapes
    return Outcome([()], dtypes=["int64"], contents=[None if shapes is None else np.array(len(shapes), object)])


def _split(node: Node) -> Outcome:
    shape, dtype = input_shape(node), dtype_at(node, 0)
    if shape is None:
        return _sequence(None, dtype)
    axis = axis_index(node.get("axis"), len(shape))
    sizes = _part_sizes(node, shape[axis])
    if sizes is not None and not operand(node, 1) and not node.get("keepdims"):
        return _sequence([shape[:axis] + shape[axis + 1 :]] * len(sizes), dtype)
    return _sequence(None if sizes is None else [replace_dim(shape, axis, size) for size in sizes], dtype)


def _part_sizes(node: Node, size: Dim) -> Sequence[Dim] | None:
    if operand(node, 1) and shape_at(node, 1) != ():
        return dims_at(node, 1)
    part = number_at(node, 1) if operand(node, 1) else 1
    if not isinstance(size, int) or part is None or not 0 <= size <= part * _MOST_ITEMS:
        return None
    return [min(part, size - start) for start in range(0, size, part)]


def _concat(node: Node) -> Outcome:
    shapes, dtype = _items(node)
    if not shapes:
        return Outcome([None], dtypes=[dtype], reason="it joins a sequence that is not known")
    join = movement.stack if node.get("new_axis") else movement.concat
    return Outcome([join(shapes, node.get("axis"))], dtypes=[dtype])


RULES: Mapping[str, Rule] = {
    "concat_from_sequence": _concat,
    "sequence_at": _at,
    "sequence_construct": _construct,
    "sequence_erase": _erase,
    "sequence_insert": _insert,
    "sequence_length": _length,
    "split_to_sequence": _split,
}
