"""Layers that combine several inputs, or an input and a weight, element by element."""

from __future__ import annotations

from netloupe.formats.acuity.dialect import Dialect, Setting
from netloupe.formats.acuity.lower.common import NOT_KNOWN, SettingLowerings, channel_axis
from netloupe.formats.acuity.lower.parameters import numbers
from netloupe.model.dtypes import is_integer
from netloupe.model.shape import element_count
from netloupe.ops import Binary, Builder, ChannelAffine, Layer, PRelu, Slot, Where
from netloupe.ops.compose import BINARY_FUNCTIONS, align, bitwise, cast, reshape, scaled
from netloupe.ops.op import like
from netloupe.ops.pointwise import BinaryFunction
from netloupe.ops.shapes import size_along

lowers = SettingLowerings()


@lowers("binary")
def binary(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """Combine the inputs with the function that the layer's kind names."""
    inputs, kind = layer.inputs(), layer.kind
    if len(inputs) != 2 and layer.op != "addn":
        graph.inexact("it does not have two inputs")
    if kind in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        return bitwise(graph, kind.removeprefix("bitwise_"), *inputs)
    if kind not in BINARY_FUNCTIONS:
        graph.inexact(NOT_KNOWN)
    if layer.op == "Divide" and is_integer(inputs[0].dtype):
        graph.inexact("the type of a quotient of integers is not known")
    return graph.add(Binary("fmod" if layer.flag("fmod") else BINARY_FUNCTIONS.get(kind, "add")), *inputs)


@lowers("eltwise")
def eltwise(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    functions: dict[str, BinaryFunction] = {"SUM": "add", "PROD": "mul", "MAX": "max"}
    inputs, function = layer.inputs(), layer.choice("operation", functions, "add")
    factors = numbers(layer, "coeff")
    if any(factor != 1 for factor in factors):
        if function == "add" and len(factors) == len(inputs):
            inputs = [scaled(graph, x, by) for x, by in zip(inputs, factors, strict=True)]
        else:
            graph.inexact("its coeff is not one number for each term of a sum")
    return graph.add(Binary(function), *inputs)


@lowers("average")
def average(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.binary("div", graph.add(Binary("add"), *layer.inputs()), len(layer.inputs()))


@lowers("multiply_add")
def multiply_add(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.binary("add", graph.binary("mul", layer.input(0), layer.input(1)), layer.input(2))


@lowers("multiply")
def multiply(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """Caffe's Scale layer. It multiplies by a weight or, if there is one, by the second input without a bias."""
    (x, *others), axis, has_bias = layer.inputs(), layer.integer("axis", 1), layer.flag("bias")
    if not others:
        return _scale(layer, graph, setting, axis, has_bias)
    if len(others) > 1:
        graph.inexact("it has more than two inputs")
    is_narrower = x.shape and others[0].shape and others[0].rank < x.rank
    if is_narrower and setting.dialect is Dialect.OLD_CAFFE and element_count(others[0].shape) != 1:
        graph.inexact("this old dialect does not say along which axes it multiplies")
    if is_narrower and setting.dialect.is_channels_first:
        others[0] = align(graph, others[0], x.rank, axis)
    return graph.add(Binary("mul"), x, *others)


def _scale(layer: Layer, graph: Builder, setting: Setting, axis: int, has_bias: bool) -> Slot:
    x = layer.input()
    size = size_along(x.shape or None, axis)
    labels = ("scale", "bias") if has_bias else ("scale",)
    weights = [layer.weight(label, None if layer.has_weight(label) else (size,)) for label in labels]
    if not setting.dialect.is_channels_first:
        axis = -1  # whatever the parameter says
    if x.shape and all(weight.shape in ((x.shape[axis],), (1,)) for weight in weights):
        return graph.add(ChannelAffine(axis), x, *weights)
    return graph.opaque("its scale is no vector along the channels", [x, *weights], like(x.fact))[0]


@lowers("prelu")
def prelu(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x = layer.input()
    axis = channel_axis(x, setting)
    channels = size_along(x.shape or None, axis)
    if not layer.has_weight("a"):
        ones = () if setting.dialect.is_channels_first else (1,) * (len(x.shape or ()) - 1)
        slope = layer.weight("a", (*ones, channels))
    else:
        slope = layer.weight("a")
    sizes = slope.known_shape
    if all(size == 1 for size in sizes[:-1]) and sizes[-1:] in ((), (1,), (channels,)) and x.shape:
        return graph.add(PRelu(axis), x, reshape(graph, slope, sizes[-1:] or (1,)))
    fits = x.shape is not None and len(sizes) <= x.rank
    fits = fits and all(own in (1, size) for own, size in zip(sizes[::-1], x.known_shape[::-1], strict=False))
    if not fits or setting.dialect is not Dialect.TENSORFLOW:
        graph.inexact("its slopes do not line up with its input")
    return graph.add(PRelu(), x, slope)


@lowers("where")
def where(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Where(), cast(graph, layer.input(0), "bool"), layer.input(1), layer.input(2))
