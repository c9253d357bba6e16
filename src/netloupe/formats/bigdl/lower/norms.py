"""Layers that normalise, or that scale and shift by learned values."""

from __future__ import annotations

import math
import sys

from netloupe.formats.bigdl.lower.settings import by_axis, is_channels_last, layout_of, require, weight_as
from netloupe.model import Details, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.ops import (
    LRN,
    BatchNorm,
    Builder,
    ChannelAffine,
    Layer,
    LayerNorm,
    LpNorm,
    ShapeError,
    Slot,
    Softmax,
    Unary,
)
from netloupe.ops.compose import p_norm
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def _batch_norm(layer: Layer, graph: Builder, axis: int) -> Slot:
    x, channels = layer.input(), layer.integer("nOutput")
    require(size_along(x.shape, axis), channels, "channels")
    is_affine = layer.flag("affine", True)
    learned = [layer.weight(label, (channels,)) if is_affine else None for label in ("weight", "bias")]
    statistics = [layer.weight(label, (channels,)) for label in ("runningMean", "runningVar")]
    return graph.add(BatchNorm(axis, layer.real("eps", 1e-5)), x, *learned, *statistics)


def _feature_axis(x: Slot) -> int:
    return 0 if x.shape is not None and x.rank < 2 else 1


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    return _batch_norm(layer, graph, _feature_axis(layer.input()))


@lowers("spatial_batch_norm")
def spatial_batch_norm(layer: Layer, graph: Builder) -> Slot:
    layout = layout_of(layer, layer.input())
    return graph.named(_batch_norm(layer, graph, layout.index("c")), layout)


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> Slot:
    """Layer normalisation. BigDL's has a fixed epsilon, and Analytics Zoo's states one."""
    size = layer.optional_integer("hiddenSize") or layer.optional_integer("nOutput")
    scale, bias = layer.weight("weight", (size,)), layer.weight("bias", (size,))
    return graph.add(LayerNorm((-1,), layer.real("eps", 1e-6)), layer.input(), scale, bias)


@lowers("normalize")
def normalize(layer: Layer, graph: Builder) -> Slot:
    x, power, epsilon = layer.input(), layer.real("p", 2.0), layer.real("eps", 1e-10)
    if power < sys.float_info.max:
        return graph.add(LpNorm((_feature_axis(x),), power, epsilon), x)
    largest = p_norm(graph, x, math.inf, (_feature_axis(x),), keeps_axes=True)
    return graph.binary("div", x, graph.binary("add", largest, epsilon))


@lowers("normalize_scale")
def normalize_scale(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("scale")  # it is only the weight's initial value
    return _scale_and_shift(layer, graph, normalize(layer, graph), "w", None)


def _lrn(layer: Layer, graph: Builder, axes: tuple[int, ...]) -> Slot:
    size, alpha, beta = layer.integer("size", 5), layer.real("alpha", 1.0), layer.real("beta", 0.75)
    if size % 2 == 0:
        graph.inexact("its size is even")
    return graph.add(LRN(axes, size, alpha, beta, layer.real("k", 1.0)), layer.input())


@lowers("lrn_across")
def lrn_across(layer: Layer, graph: Builder) -> Slot:
    return _lrn(layer, graph, (-1 if is_channels_last(layer) else -3,))


@lowers("lrn_within")
def lrn_within(layer: Layer, graph: Builder) -> Slot:
    return _lrn(layer, graph, (-2, -1))


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Softmax(-1, log=layer.kind == "log_softmax"), layer.input())


@lowers("channel_softmax")
def channel_softmax(layer: Layer, graph: Builder) -> Slot:
    """SoftMin, and SoftMax before 2.0: over the features of vectors, but over the channels of images."""
    x, position = layer.input(), layer.integer("pos", 1)
    if x.shape is None:
        return graph.unknown(x)
    if position != 1:
        graph.inexact(f"its pos is {position}, for which BigDL leaves out a part of the input")
    axis = -1 if x.rank < 3 else -3
    return graph.add(Softmax(axis), graph.add(Unary("neg"), x) if layer.kind == "softmin" else x)


@lowers("scale")
def scale(layer: Layer, graph: Builder) -> Slot:
    return _scale_and_shift(layer, graph, layer.input(), "weight", "bias")


@lowers("multiply_by_weight")
def multiply_by_weight(layer: Layer, graph: Builder) -> Slot:
    return _scale_and_shift(layer, graph, layer.input(), "weight", None)


@lowers("add_weight")
def add_weight(layer: Layer, graph: Builder) -> Slot:
    return _scale_and_shift(layer, graph, layer.input(), None, "bias")


@lowers("add_to_samples")
def add_to_samples(layer: Layer, graph: Builder) -> Slot:
    """Add a bias that has one element for each element of a sample, whatever the sample's shape."""
    x, size = layer.input(), layer.integer("inputSize")
    if x.shape is None or x.rank in (1, 2):
        return graph.add(ChannelAffine(-1), x, None, layer.weight("bias", (size,)))
    if element_count(x.shape[1:]) is None:
        return graph.opaque("the size of its samples is not known", [x], like(x.fact))[0]
    return graph.binary("add", x, weight_as(layer, graph, "bias", x.shape[1:]))


def _scale_and_shift(layer: Layer, graph: Builder, x: Slot, scale: str | None, bias: str | None) -> Slot:
    """Apply a learned scale and bias. `scale` and `bias` are the weights' labels, or `None`."""
    sizes = layer.weight(scale or bias or "").shape or by_axis(layer, "size")
    layer.ignore("size")
    if x.shape is None:
        return graph.unknown(x)
    vector = (element_count(sizes),)
    scale_place, bias_place = _place(sizes, x.shape, is_bias=False), _place(sizes, x.shape, is_bias=True)
    if scale and bias and isinstance(scale_place, int) and scale_place == bias_place:
        return graph.add(ChannelAffine(scale_place), x, layer.weight(scale, vector), layer.weight(bias, vector))
    for label, place, is_bias in ((scale, scale_place, False), (bias, bias_place, True)):
        if label and isinstance(place, int):
            x = graph.add(ChannelAffine(place), x, *[None] * is_bias, layer.weight(label, vector))
        elif label and not isinstance(place, int):
            x = graph.binary("add" if is_bias else "mul", x, weight_as(layer, graph, label, place))
    return x


def _place(sizes: Shape, shape: Shape, is_bias: bool) -> int | Shape:
    """How a weight of these sizes applies to an input: the axis that it lies along, or a shape to broadcast."""
    count = element_count(sizes)
    if count is not None and count == element_count(shape):
        sizes = shape
    elif count == 1 and shape:
        return min(1, len(shape) - 1)
    widened = sizes if len(sizes) == len(shape) else (1, *sizes)
    # For a bias, the library looks for the one long axis before it adds an axis for the batch.
    for candidate in (sizes, widened) if is_bias else (widened,):
        long_axes = [axis for axis, size in enumerate(candidate) if size != 1]
        if len(long_axes) == 1 and (long_axes[0] or candidate is widened) and long_axes[0] < len(shape):
            return long_axes[0]
    if len(widened) != len(shape):
        details: Details = {"shape": sizes, "other_shape": shape}
        message = f"its weight of {format_shape(sizes)} does not fit an input of {format_shape(shape)}"
        raise ShapeError(message, details=details)
    return widened
