"""Operators that cut, join or pad along axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.dialects.tensorflow.operands import integers_at, listed, pairs, sizes_at, with_computed_sizes
from netloupe.dialects.tensorflow.padding import padded, padded_by
from netloupe.dialects.tensorflow.slicing import strided_slice
from netloupe.model import Details, Dim, format_shape
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Flatten,
    Layer,
    Pad,
    ShapeError,
    Slice,
    Slot,
    Span,
    Split,
    Transpose,
    Where,
)
from netloupe.ops.compose import cast, reshape, split_at
from netloupe.ops.compose.indexing import reverse_sequences
from netloupe.ops.dims import difference, equals, product, quotient, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_index, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_PAD_MODES: Mapping[str, Literal["constant", "reflect", "symmetric", "edge"]] = {
    "CONSTANT": "constant",
    "REFLECT": "reflect",
    "SYMMETRIC": "symmetric",
    "EDGE": "edge",
}
_MASKS = ("beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask")


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(layer.integer("axis")), *layer.inputs())


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Split. From Caffe, the points are where to cut. Otherwise they are the parts' sizes, or one count or size."""
    x, axis, source = layer.input(), layer.integer("axis"), layer.text("sourceType", "")
    points: Sequence[Dim] = layer.integers("slicePoints")
    length, count = size_along(x.shape, axis), max(layer.output_count, 1)
    if source == "CAFFE":
        return split_at(graph, x, axis, points[: count - 1])
    if layer.input_count > 1:
        points = sizes_at(layer, 1)
    elif len(points) <= 1:
        parts = points[0] if points and source == "TENSORFLOW" and isinstance(points[0], int) else count
        points = [points[0] if points and source == "TORCH" else quotient(length, parts)] * count
    if None in points:
        graph.inexact(COMPUTED_SIZES)
    points = points[:count]
    rest = difference(length, total(size for size in points if size != -1))
    is_covered = -1 in points or not isinstance(rest, int) or rest <= 0
    sizes = [rest if size == -1 else size for size in points] + ([] if is_covered else [rest])
    return graph.add_all(Split(axis, tuple(sizes)), x)[:count]


@lowers("slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    """A slice by begin and size, in which a size of -1 reaches the end."""
    x, begins, sizes = layer.input(0), sizes_at(layer, 1), sizes_at(layer, 2)
    if min(len(begins), len(sizes)) < x.rank:
        details: Details = {"value": min(len(begins), len(sizes)), "expected": x.rank, "unit": "values"}
        raise ShapeError(f"needs a start and a size for each axis of {format_shape(x.shape)}", details=details)
    spans, shape = [], []
    for axis, (length, begin, size) in enumerate(zip(x.known_shape, begins, sizes, strict=False)):
        begin = total((length, begin)) if isinstance(begin, int) and begin < 0 else begin
        end = length if size == -1 else total((begin, size))
        bounds = [bound for bound in (0, begin, end, length) if isinstance(bound, int)]
        if bounds != sorted(bounds):
            details = {"axis": axis, "shape": x.shape, "value": (begin, end)}
            raise ShapeError(f"{begin} to {end} is outside axis {axis} of {format_shape(x.shape)}", details=details)
        shape.append(difference(length, begin) if size == -1 else size)
        if begin != 0 or not (size == -1 or equals(size, length)):
            spans.append(Span(axis, begin, END if size == -1 else end, is_inside=True))
    if all(None not in (span.start, span.end) for span in spans):
        return graph.add(Slice(tuple(spans)), x)
    first, lengths = (cast(graph, layer.input(index), "int64") for index in (1, 2))
    last = graph.binary("add", first, lengths)
    reaches_end = graph.binary("or", graph.binary("less", lengths, 0), _ends_at_zero(graph, first, last))
    last = graph.add(Where(), reaches_end, graph.scalar(END, "int64"), last)
    return with_computed_sizes(graph, "Slice", tuple(shape), x, first, last)


def _ends_at_zero(graph: Builder, first: Slot, last: Slot) -> Slot:
    return graph.binary("and", graph.binary("less", first, 0), graph.binary("equal", last, 0))


@lowers("strided_slice")
def strided_slice_(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    if layer.choice("fromType", {0: False, 1: True}):
        return _onnx_slice(layer, graph, x)
    if layer.input_count == 5:
        return graph.opaque("it overwrites a strided part of its input", layer.inputs(), like(x.fact))[0]
    begins = sizes_at(layer, 1)
    ends = sizes_at(layer, 2, len(begins))
    steps = integers_at(layer, 3, len(begins)) if layer.input_count > 3 else (1,) * len(begins)
    begin_mask, end_mask, ellipsis, new_axes, shrunk = map(layer.integer, _MASKS)
    for index, (begin, end) in enumerate(zip(begins, ends, strict=True)):
        if (begin is None and not begin_mask >> index & 1) or (end is None and not (end_mask | shrunk) >> index & 1):
            graph.inexact(COMPUTED_SIZES)
    ranges = list(zip(begins, ends, steps, strict=True))
    masks = {"ellipsis_mask": ellipsis, "new_axis_mask": new_axes, "shrink_mask": shrunk}
    return strided_slice(graph, x, ranges, begin_mask=begin_mask, end_mask=end_mask, **masks)


def _onnx_slice(layer: Layer, graph: Builder, x: Slot) -> Slot:
    starts = sizes_at(layer, 1)
    count = len(starts)
    ends = sizes_at(layer, 2, count)
    axes = integers_at(layer, 3, count) if layer.input_count > 3 else range(count)
    steps = integers_at(layer, 4, count) if layer.input_count > 4 else (1,) * count
    op = Slice(tuple(map(Span, axes, starts, ends, steps)))
    if None not in (*starts, *ends):
        return graph.add(op, x)
    return with_computed_sizes(graph, "Slice", op.infer(x.fact).outputs[0].shape, x, *layer.inputs()[1:])


@lowers("crop")
def crop(layer: Layer, graph: Builder) -> Slot:
    x, sizes, offsets = layer.input(0), layer.input(1).known_shape, layer.integers("offset") or (0,)
    axes = range(axis_index(layer.integer("axis"), x.rank), min(x.rank, len(sizes)))
    offsets = offsets * len(axes) if len(offsets) == 1 else offsets
    if len(offsets) < len(axes):
        details: Details = {"attribute": "offset", "value": len(offsets), "expected": len(axes), "unit": "values"}
        raise ShapeError(f"has {len(offsets)} offsets for {len(axes)} axes", "invalid-attribute", details=details)
    spans = (Span(a, start, total((start, sizes[a])), is_inside=True) for a, start in zip(axes, offsets, strict=False))
    y = graph.add(Slice(tuple(spans)), x)
    if any(isinstance(sizes[axis], int) and y.known_shape[axis] != sizes[axis] for axis in axes):
        details = {"shape": x.shape, "other_shape": sizes}
        raise ShapeError(f"can't cut {format_shape(sizes)} out of {format_shape(x.shape)} there", details=details)
    return y


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    x, given, mode = layer.input(0), layer.input(1), layer.choice("mode", _PAD_MODES)
    amounts, value = listed(given), layer.optional_input(2)
    if amounts is None or x.shape is None:
        return graph.unknown(x, x.shape and (None,) * x.rank)
    sides = pairs(amounts[: 2 * x.rank])
    value = value if value and product(value.shape or ()) != 0 else None
    if mode != "constant":
        if None in amounts:
            graph.inexact(COMPUTED_SIZES)
        return graph.add(Pad(sides, mode), x)
    if None not in amounts:
        return padded(graph, x, sides, value)
    by_side = graph.add(Flatten(), graph.add(Transpose((1, 0)), reshape(graph, given, (-1, 2))))
    return padded_by(graph, x, by_side, Pad(sides).infer(x.fact).outputs[0].shape, value)


@lowers("reverse_sequence")
def reverse_sequence(layer: Layer, graph: Builder) -> Slot:
    axes = (layer.integer(name) for name in ("seqDim", "batchDim"))
    return reverse_sequences(graph, layer.input(0), layer.input(1), *axes)
