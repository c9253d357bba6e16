"""Layers that join, cut, pad, pick or reduce along axes."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from netloupe.formats.onnx.shapes import symbols
from netloupe.formats.onnx.shapes.operands import (
    contents,
    dims_at,
    dtype_at,
    is_stated,
    numbers_at,
    operand,
    setting,
    shape_at,
    unknown_like,
)
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, ShapeError, movement
from netloupe.rules.dims import axis_index, input_shape, input_shapes, replace_dim, total

DEPENDS_ON_DATA = "the size depends on the data"


def _concat(node: Node) -> Outcome:
    shapes = input_shapes(node)
    try:
        return Outcome([movement.concat(shapes, node.get("axis", 1))])
    except ShapeError:  # ONNX Runtime passes over empty inputs, whatever their shape
        filled = [shape for shape in shapes if element_count(shape) != 0]
        return Outcome([movement.concat(filled or shapes, node.get("axis", 1))])


def _quantized_concat(node: Node) -> Outcome:
    shapes = [value.current_shape for value in node.inputs[2::3]]
    return Outcome([movement.concat(shapes, node.get("axis"))], dtypes=[dtype_at(node, 1)])


def _split(node: Node) -> Outcome:
    shape, count = input_shape(node), len(node.outputs)
    if shape is None:
        return Outcome([None] * count)
    axis = axis_index(node.get("axis"), len(shape))
    size = shape[axis]
    sizes: list[Any] = node.attributes.get("split") or dims_at(node, 1) or []
    if not sizes:
        is_open = is_stated(node, "split", 1) and shape_at(node, 1) != (0,)
        sizes += [None] * count if is_open else _even(node, size)
    if len(sizes) != count or (isinstance(size, int) and total(sizes) not in (size, None) and _are_whole(sizes)):
        raise ShapeError(f"can't cut axis {axis} of {format_shape(shape)} into {count} parts of {sizes[:16]}")
    whole = contents(node.inputs[0])
    parts = np.split(whole, list(accumulate(sizes))[:-1], axis) if whole is not None and _are_whole(sizes) else ()
    return Outcome([replace_dim(shape, axis, part) for part in sizes], contents=parts)


def _are_whole(dims: list[Any]) -> bool:
    return all(isinstance(dim, int) for dim in dims)


def _even(node: Node, size: Dim) -> list[Any]:
    """With `num_outputs`, the last part may be smaller."""
    count = len(node.outputs)
    if not isinstance(size, int):
        return [symbols.divide([size], [count])] * count
    part = -(-size // count)
    return [part] * (count - 1) + [size - part * (count - 1) if "num_outputs" in node.attributes else part]


def slice_ranges(node: Node) -> list[tuple[int, Any, Any, Any]] | None:
    """The axis, start, end and step of each range; `None` if the axes are unknown."""
    starts = node.attributes.get("starts") or dims_at(node, 1)
    ends = node.attributes.get("ends") or dims_at(node, 2)
    if starts is None or ends is None:
        return None
    axes = setting(node, "axes", 3) if is_stated(node, "axes", 3) else list(range(len(starts)))
    steps = dims_at(node, 4) if operand(node, 4) else [1] * len(starts)
    return None if axes is None or steps is None else list(zip(axes, starts, ends, steps, strict=True))


def picked(size: int, start: Any, end: Any, step: Any) -> range:
    """Python's rule, except that a backward slice from before the start still takes the first element."""
    if not _are_whole([start, end, step]):
        raise TypeError("the range is not known")
    if step == 0:
        raise ShapeError("a slice can't have a step of 0", "invalid-attribute")
    return range(size)[max(start, -size) : end : step]


def _slice(node: Node) -> Outcome:
    shape, ranges = input_shape(node), slice_ranges(node)
    if shape is None or ranges is None:
        return Outcome([unknown_like(shape)])
    for axis, start, end, step in ranges:
        size: Dim = shape[axis_index(axis, len(shape))]
        if isinstance(size, int) and _are_whole([start, end, step]):
            size = len(picked(size, start, end, step))
        elif _are_whole([start, end, step]):
            is_reversal = start == step == -1 and end <= -(2**31)
            size = size if is_reversal else movement.slice_length(size, start, end, step)
        else:
            # The first rows of a table, such as of positions. The model works only where the table is long enough.
            takes_prefix = start == 0 and step == 1 and isinstance(end, str)
            size = end if takes_prefix and (size == end or node.inputs[0].constant) else None
        shape = replace_dim(shape, axis, size)
    return Outcome([shape])


def _pad(node: Node) -> Outcome:
    shape = input_shape(node)
    pads = node.attributes.get("pads") or node.attributes.get("paddings") or dims_at(node, 1)
    axes = numbers_at(node, 3) if operand(node, 3) else range(len(shape or ()))
    if shape is None or pads is None or axes is None:
        return Outcome([unknown_like(shape)])
    if len(pads) != 2 * len(axes):
        raise ShapeError(f"has {len(pads)} pads for {len(axes)} axes")
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        shape = replace_dim(shape, axis, total((shape[axis_index(axis, len(shape))], before, after)))
    return Outcome([shape])


def _tile(node: Node) -> Outcome:
    shape, repeats = input_shape(node), dims_at(node, 1)
    if shape is None or repeats is None or len(node.inputs) > 2:
        return Outcome([unknown_like(shape)])
    if len(repeats) != len(shape):
        raise ShapeError(f"has {len(repeats)} repeats for {len(shape)} axes")
    return Outcome([tuple(map(symbols.multiply, zip(shape, repeats, strict=True)))])


def _gather(node: Node) -> Outcome:
    return Outcome([movement.gather(input_shape(node), input_shape(node, 1), node.get("axis"))])


def _gather_nd(node: Node) -> Outcome:
    shape, indices = input_shape(node), input_shape(node, 1)
    if shape is None or not indices or not isinstance(indices[-1], int):
        return Outcome([None])
    taken = node.get("batch_dims") + indices[-1]
    if not 0 <= taken <= len(shape):
        raise ShapeError(f"indexes {taken} axes of {format_shape(shape)}")
    return Outcome([indices[:-1] + shape[taken:]])


def _one_hot(node: Node) -> Outcome:
    shape, depth = input_shape(node), (dims_at(node, 1) or [None])[0]
    if shape is not None:
        axis = axis_index(node.get("axis"), len(shape) + 1)
        shape = (*shape[:axis], depth, *shape[axis:])
    return Outcome([shape], dtypes=[dtype_at(node, 2)])


def reduced_axes(node: Node) -> list[int] | None:
    """`None` stands for all."""
    return setting(node, "axes", 1) or ([] if node.get("noop_with_empty_axes") else None)


def _reduce(node: Node) -> Outcome:
    shape, keeps = input_shape(node), bool(node.get("keepdims"))
    if operand(node, 1) and numbers_at(node, 1) is None and shape_at(node, 1) != (0,):
        return Outcome([unknown_like(shape) if keeps else None])
    return Outcome([shape if shape == () else movement.reduce(shape, reduced_axes(node), keeps)])


def _arg_reduce(node: Node) -> Outcome:
    return Outcome([movement.reduce(input_shape(node), [node.get("axis")], node.get("keepdims"))], dtypes=["int64"])


def _top_k(node: Node) -> Outcome:
    shape, count = input_shape(node), node.attributes.get("k") or (dims_at(node, 1) or [None])[0]
    result = shape and replace_dim(shape, node.get("axis"), count)
    return Outcome([result] * 2, dtypes=[dtype_at(node, 0), "int64"])


def _non_zero(node: Node) -> Outcome:
    shape, numbers = input_shape(node), numbers_at(node, 0)
    count = None if numbers is None else sum(map(bool, numbers))
    return Outcome([(len(shape) if shape else None, count)], dtypes=["int64"], reason=DEPENDS_ON_DATA)


def _some_along_axis(node: Node, count: Dim) -> Shape | None:
    """A part of the slices along the axis or, without one, of all elements."""
    shape, axis = input_shape(node), node.get("axis")
    return (count,) if axis is None else shape and replace_dim(shape, axis, count)


def _compress(node: Node) -> Outcome:
    condition = numbers_at(node, 1)
    return Outcome([_some_along_axis(node, None if condition is None else sum(condition))], reason=DEPENDS_ON_DATA)


def _unique(node: Node) -> Outcome:
    shape, axis = input_shape(node), node.get("axis")
    length = None if shape is None else symbols.multiply(shape) if axis is None else shape[axis]
    shapes = [_some_along_axis(node, None), (None,), (length,), (None,)]
    return Outcome(shapes, dtypes=[dtype_at(node, 0), *["int64"] * 3], reason=DEPENDS_ON_DATA)


RULES: Mapping[str, Rule] = {
    "arg_reduce": _arg_reduce,
    "compress": _compress,
    "concat": _concat,
    "gather": _gather,
    "gather_elements": lambda node: Outcome([input_shape(node, 1)]),
    "gather_nd": _gather_nd,
    "nms": lambda node: Outcome([(None, 3)], dtypes=["int64"], reason=DEPENDS_ON_DATA),
    "non_zero": _non_zero,
    "one_hot": _one_hot,
    "pad": _pad,
    "quantized_concat": _quantized_concat,
    "reduce": _reduce,
    "slice": _slice,
    "split": _split,
    "tile": _tile,
    "top_k": _top_k,
    "unique": _unique,
}
