"""Operators that give a value another shape or layout, or that return its shape."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import expanded, integers_at, listed, sizes_at, with_computed_sizes
from netloupe.formats.mnn.lower.operands import format_of, listed_axes
from netloupe.formats.mnn.schema import NC4HW4, NHWC, format_name
from netloupe.model import Dim, Fact
from netloupe.ops import (
    Builder,
    Expand,
    Flatten,
    Gather,
    Identity,
    Layer,
    Reduce,
    Reshape,
    ShapeOf,
    Slice,
    Slot,
    Span,
    Squeeze,
    Transpose,
    Unsqueeze,
    compose,
)
from netloupe.ops.compose import align, cast
from netloupe.ops.dims import product
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import broadcast, unknown_like
from netloupe.rules import Lowerings

lowers = Lowerings()


def channels_last(graph: Builder, x: Slot) -> Slot:
    return graph.add(Transpose((0, *range(2, x.rank), 1)), x) if x.rank > 2 else x


def channels_first(graph: Builder, x: Slot) -> Slot:
    return graph.add(Transpose((0, x.rank - 1, *range(1, x.rank - 1))), x) if x.rank > 2 else x


@lowers("convert_tensor")
def convert_tensor(layer: Layer, graph: Builder) -> Slot:
    x, was_last, is_last = layer.input(), format_of(layer) == NHWC, format_name(layer.integer("dest")) == NHWC
    if was_last == is_last or x.rank <= 2:
        return graph.add(Identity(), x)
    if x.rank > 4:
        graph.inexact("MNN moves the channels correctly only in tensors of up to 4 axes")
    if was_last and x.rank == 3:  # MNN looks for the channels on a fourth axis, and so moves nothing
        batch, length, channels = x.known_shape
        return (
            graph.unknown(x, (batch, channels, length))
            if None in x.known_shape
            else graph.add(Reshape((batch, channels, length)), x)
        )
    y = (channels_last if is_last else channels_first)(graph, x)
    return graph.named(y, "nhwc" if is_last else "nchw")


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    """Reshape. A packed tensor may be reshaped in TensorFlow's element order, with constant sizes still N, C, H, W."""
    x, given = layer.input(), layer.optional_input(1)
    layer.ignore("dims", "modelFormat")
    sizes: tuple[Dim, ...] | None = listed(given) if given else layer.integers("dims")
    goes_last = layer.integer("dimType", 1) == 1 and format_of(layer) == NC4HW4 and layer.op == "Reshape"
    # In TensorFlow's sizes, 0 means zero rather than a copy of the input's size.
    copies_zeros = 0 in (sizes or ()) and not (given and format_of(layer, 1) == NHWC)
    if goes_last:
        if sizes and len(sizes) > 2 and not given:
            sizes = sizes[0], *sizes[2:], sizes[1]
        x = channels_last(graph, x)
    if given and (sizes is None or None in sizes):
        shape = sizes and Reshape(sizes, copies_zeros).infer(x.fact).outputs[0].shape
        y = with_computed_sizes(graph, "Reshape", shape, x, given)
    else:
        y = graph.add(Reshape(sizes or (), copies_zeros), x)
    return channels_first(graph, y) if goes_last else y


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    """Flatten. Without an end axis it makes a matrix, as ONNX's Flatten does."""
    x, first, last = layer.input(), layer.integer("axis"), layer.integer("endAxis")
    first, last = (axis + x.rank if axis < 0 else axis for axis in (first, last))
    if last:
        return graph.add(Flatten(first, last), x)
    if first <= 0 or first >= x.rank:
        return graph.add(Reshape((1, -1) if first <= 0 else (-1, 1)), x)
    y = graph.add(Flatten(first), x)
    return graph.add(Flatten(0, first - 1), y) if first > 1 else y


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    x, axes = layer.input(), listed_axes(layer, graph, "squeezeDims")
    return graph.unknown(x) if axes is None else graph.add(Squeeze(axes or None), x)


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder) -> Slot:
    x, axes = layer.input(), listed_axes(layer, graph, "squeezeDims")
    return graph.unknown(x) if axes is None else graph.add(Unsqueeze(axes) if axes else Identity(), x)


@lowers("expand_dims")
def expand_dims(layer: Layer, graph: Builder) -> Slot:
    stated = layer.integer("axis")
    return graph.add(Unsqueeze(integers_at(layer, 1, 1) if layer.input_count > 1 else (stated,)), layer.input())


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    """Permute, which reverses the axes if it is given no order."""
    x = layer.input()
    return graph.add(Transpose(layer.integers("dims") or tuple(reversed(range(x.rank)))), x)


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    x, order = layer.input(0), graph.integers(layer.input(1))
    return graph.unknown(x, unknown_like(x.shape)) if order is None else graph.add(Transpose(order), x)


@lowers("shape")
def shape(layer: Layer, graph: Builder) -> Slot:
    """Shape. In a model from TensorFlow, a packed tensor's sizes are returned as N, H, W, C."""
    sizes = cast(graph, graph.add(ShapeOf(), layer.input()), "int32")
    if layer.text("defaultDimentionFormat") == NHWC and format_of(layer) == NC4HW4:
        sizes = graph.add(Gather(), sizes, graph.constant((0, 2, 3, 1), "int32"))
    whole, start, end = Span(0), layer.integer("start"), layer.integer("end")
    span = Span(0, start if layer.flag("hasStart") else 0, end if layer.flag("hasEnd") else whole.end)
    return sizes if span == whole else graph.add(Slice((span,)), sizes)


@lowers("size")
def size(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if x.shape is not None and (count := product(x.shape)) is not None:
        return graph.scalar(count, "int32")
    return cast(graph, graph.add(Reduce("prod", None), graph.add(ShapeOf(), x)), "int32")


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    """Broadcast both ways, as in ONNX. With an `axis`, the input's axes align with the first axes of the shape."""
    x, sizes = layer.input(0), listed(layer.input(1))
    if layer.flag("axis"):
        x = align(graph, x, len(sizes_at(layer, 1)), 0)
    if sizes is not None and None not in sizes and x.shape is not None:
        return graph.add(Expand(sizes), x)
    return with_computed_sizes(graph, "Expand", broadcast([x.shape, sizes]), x, layer.input(1))


@lowers("linspace")
def linspace(layer: Layer, graph: Builder) -> Slot:
    start, stop, (count,) = layer.input(0), layer.input(1), sizes_at(layer, 2, 1)
    if not isinstance(count, int):
        return graph.opaque(COMPUTED_SIZES, [start], Fact((count,), "float32"))[0]
    return compose.linspace(graph, start, stop, count)


@lowers("random")
def random(layer: Layer, graph: Builder) -> Slot:
    graph.inexact("it draws random numbers")
    return expanded(graph, graph.scalar(0, "float32"), layer.input())
