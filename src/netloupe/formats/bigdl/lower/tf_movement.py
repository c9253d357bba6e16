"""Constants, and operations from TensorFlow that move elements. Their axes and sizes arrive as further inputs."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import rank_of
from netloupe.dialects.tensorflow.slicing import strided_slice
from netloupe.formats.bigdl.lower.settings import axis_of, by_axis, pairs, scalar_if_single, with_assumed_rank
from netloupe.model import Details
from netloupe.model.dtypes import is_integer
from netloupe.ops import (
    END,
    Builder,
    ChannelAffine,
    Expand,
    Gather,
    Identity,
    Layer,
    OneHot,
    Pad,
    ShapeError,
    ShapeOf,
    Slice,
    Slot,
    Span,
    Tile,
    UnknownShapeError,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast
from netloupe.ops.dims import product, quotient
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_MASKS = {
    "begin_mask": "beginMask",
    "end_mask": "endMask",
    "ellipsis_mask": "ellipsisMask",
    "new_axis_mask": "newAxisMask",
    "shrink_mask": "shrinkAxisMask",
}


def constant_integers(layer: Layer, graph: Builder, index: int) -> tuple[int, ...]:
    numbers = graph.integers(layer.input(index))
    if numbers is None:
        raise UnknownShapeError(f"its input {index + 1} is not a constant with known values")
    return numbers


def single_integer(layer: Layer, graph: Builder, index: int) -> int:
    numbers = constant_integers(layer, graph, index)
    if len(numbers) != 1:
        details: Details = {"value": len(numbers), "expected": 1, "unit": "values"}
        raise ShapeError(f"needs one number as its input {index + 1}, but gets {len(numbers)}", details=details)
    return numbers[0]


@lowers("stored_tensor")
def stored_tensor(layer: Layer, graph: Builder) -> Slot:
    """A constant. Any inputs only say when it runs. A few integers are tracked as contents, since they may be sizes."""
    for index in range(layer.input_count):
        layer.optional_input(index)
    layer.ignore("shape")
    tensors = layer.node.stored_weights
    if not tensors:
        raise UnknownShapeError("the file has no tensor for it")
    weight = layer.weight(0, dtype=tensors[0].dtype)
    numbers = layer.weight_numbers(weight) if is_integer(weight.dtype) else None
    if numbers is not None:
        return graph.constant(
            numbers, weight.dtype, [dim or 0 for dim in weight.known_shape if not isinstance(dim, str)]
        )
    if weight.dtype == "string":
        graph.inexact("it holds text")
    return graph.add(Identity(), weight)


@lowers("tf_shape")
def shape(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(ShapeOf(), layer.input()), "int32")


@lowers("real_shape")
def real_shape(layer: Layer, graph: Builder) -> Slot:
    """The sizes as numbers of the input's type."""
    return cast(graph, graph.add(ShapeOf(), layer.input()), layer.input().dtype)


@lowers("tf_rank")
def rank(layer: Layer, graph: Builder) -> Slot:
    return rank_of(graph, layer.input())


@lowers("tf_fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    sizes, value = graph.dims(layer.input(0)), layer.input(1)
    if sizes is None:
        return graph.unknown(value)
    return graph.add(Expand(sizes), scalar_if_single(graph, with_assumed_rank(graph, value, 0)))


@lowers("tf_bias_add")
def bias_add(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelAffine(-1), layer.input(0), None, layer.input(1))


@lowers("tf_pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    if layer.text("mode", "CONSTANT") != "CONSTANT" or layer.real("constantValue", 0.0):
        graph.inexact("BigDL can pad only with zeros")
    return graph.add(Pad(tuple(pairs(constant_integers(layer, graph, 1), "padding"))), layer.input())


@lowers("tf_tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Tile(constant_integers(layer, graph, 1)), layer.input())


@lowers("tf_slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    begins, sizes = by_axis(layer, "begin"), by_axis(layer, "size")
    if len(begins) != len(sizes):
        details: Details = {"value": len(begins), "expected": len(sizes), "unit": "values"}
        raise ShapeError(f"has {len(begins)} beginnings for {len(sizes)} sizes", "invalid-attribute", details=details)
    x = with_assumed_rank(graph, layer.input(), len(sizes))
    with_rank(x.shape, len(sizes))
    spans = (
        Span(axis, begin, END if size == -1 else begin + size, is_inside=True)
        for axis, (begin, size) in enumerate(zip(begins, sizes, strict=True))
    )
    return graph.add(Slice(tuple(spans)), x)


@lowers("tf_split")
def split_and_select(layer: Layer, graph: Builder) -> Slot:
    x, index, parts = layer.input(), layer.count("index", 1), layer.count("numSplit")
    axis = axis_of(layer.integer("dimension"), x.rank)
    if index > parts:
        details: Details = {"value": index, "limit": parts}
        raise ShapeError(f"can't take part {index} of {parts}", "invalid-attribute", details=details)
    length = quotient(size_along(x.shape, axis), parts)
    span = Span(axis, product((length, index - 1)), product((length, index)), is_inside=True)
    return graph.add(Slice((span,)), x)


@lowers("tf_strided_slice")
def tf_strided_slice(layer: Layer, graph: Builder) -> Slot:
    if not layer.flag("startFromZero"):
        raise UnknownShapeError("its ranges are known only where they start from zero")
    begins, ends, steps = (constant_integers(layer, graph, index) for index in (1, 2, 3))
    if not len(begins) == len(ends) == len(steps):
        raise ShapeError("needs equally many beginnings, ends and strides")
    masks = {mask: layer.integer(name, 0) for mask, name in _MASKS.items()}
    y = strided_slice(graph, layer.input(), list(zip(begins, ends, steps, strict=True)), **masks)
    return scalar_if_single(graph, y) if y.shape == (1,) else y


@lowers("tf_one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    op = OneHot(single_integer(layer, graph, 1), layer.integer("axis", 0))
    on, off = (scalar_if_single(graph, layer.input(index)) for index in (2, 3))
    return graph.add(op, cast(graph, layer.input(0), "int64"), off, on)


@lowers("tf_gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    """Gather. Its indices count from 0, and a scalar index leaves an axis of size 1. A `dim` of 0 is the last axis."""
    indices = cast(graph, layer.input(1), "int64")
    indices = graph.add(Unsqueeze((0,)), indices) if indices.shape == () else indices
    return graph.add(Gather(layer.integer("dim") - 1), layer.input(0), indices)


@lowers("tf_select")
def select(layer: Layer, graph: Builder) -> Slot:
    """Select. One condition picks a whole value, so the shape is known only if both values have the same."""
    condition, first, second = map(layer.input, range(3))
    if first.shape != second.shape:
        raise UnknownShapeError("it depends on the condition")
    if condition.shape != ():
        why = "its condition is not known to be a scalar"
        return graph.opaque(why, [condition, first, second], like(first.fact))[0]
    return graph.add(Where(), cast(graph, condition, "bool"), first, second)
