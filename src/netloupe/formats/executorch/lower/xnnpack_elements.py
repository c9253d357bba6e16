"""XNNPACK's nodes that work element by element, change the encoding, or move elements."""

from __future__ import annotations

import math
from typing import cast as as_type

from netloupe.dialects.aten.quantized import Groups, Scales, dequantize, quantize
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    END,
    Activation,
    Binary,
    Builder,
    ChooseScale,
    Clip,
    Concat,
    Dequantize,
    Identity,
    Layer,
    Op,
    Pad,
    PRelu,
    Quantize,
    Reshape,
    ShapeError,
    Slice,
    Slot,
    Softmax,
    Span,
    Transpose,
    Unary,
)
from netloupe.ops.compose import cast, rectifier, reshape
from netloupe.ops.dims import product
from netloupe.ops.pointwise import BinaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_WITHOUT_SETTINGS: dict[str, Op] = {
    **{name: Unary(name) for name in ("abs", "neg", "floor", "ceil", "square", "sqrt", "rsqrt")},
    **{name: Unary(name) for name in ("exp", "log", "sin", "cos")},
    **{name: Activation(name) for name in ("sigmoid", "tanh", "gelu")},
    "hard_swish": Activation("hard_swish", 1 / 6, 0.5),
    "softmax": Softmax(-1),
    "identity": Identity(),
}
"""The operation for each kind of node that has no settings."""
_CODES = -128, 127
_LEAST_SCALE = 2.0**-100


def clamped(layer: Layer, graph: Builder, x: Slot) -> Slot:
    low, high = layer.real("output_min", -math.inf), layer.real("output_max", math.inf)
    if (low, high) == (-math.inf, math.inf):
        return x
    return graph.add(Activation("relu") if (low, high) == (0, math.inf) else Clip(low, high), x)


@lowers("xnn_unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    """A node without settings. A user's catalogue may use this rule for another kind, which then gets only shapes."""
    return graph.add(_WITHOUT_SETTINGS.get(layer.kind, Identity()), layer.input())


@lowers("xnn_clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(Identity(), x) if (result := clamped(layer, graph, x)) is x else result


@lowers("xnn_leaky_relu")
def leaky_relu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(rectifier(layer.real("negative_slope")), layer.input())


@lowers("xnn_elu")
def elu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("elu", layer.real("alpha")), layer.input())


@lowers("xnn_prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    slope = cast(graph, layer.input(1), x.dtype)
    if slope.shape and all(size == 1 for size in slope.shape[:-1]):
        return graph.add(PRelu(-1), x, reshape(graph, slope, slope.shape[-1:]))
    return graph.add(PRelu(), x, slope)


@lowers("xnn_binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    x, function = layer.input(), as_type("BinaryFunction", layer.kind)
    return clamped(layer, graph, graph.add(Binary(function), x, cast(graph, layer.input(1), x.dtype)))


@lowers("xnn_convert")
def convert(layer: Layer, graph: Builder) -> Slot:
    """A change of encoding. Values carry their own fixed scales, so only dynamic quantisation computes anything."""
    layer.ignore("conversion")
    x = layer.input()
    if layer.states("dynamic_axes"):
        return _rounded_dynamically(graph, cast(graph, x, "float32"), layer.integer("dynamic_axes"))
    return graph.add(Identity(), cast(graph, x, layer.text("dtype", "float32")))


def _rounded_dynamically(graph: Builder, x: Slot, axis_count: int) -> Slot:
    """Round to 256 levels, including zero, between the smallest and the largest element along the last axes."""
    shape = x.known_shape
    kept = max(len(shape) - max(axis_count, 1), 0)
    rows = x if kept < 2 else reshape(graph, x, (product(shape[:kept]), product(shape[kept:])))
    scale, zero = graph.add_all(ChooseScale(tuple(range(1, rows.rank)) if kept else None, *_CODES, _LEAST_SCALE), rows)
    scales = Scales(scale, zero, Groups(0 if kept else None))
    return reshape(graph, dequantize(graph, quantize(graph, rows, scales, "int8", *_CODES), scales), shape)


def _scale_and_zero(layer: Layer, graph: Builder, dtype: str | None) -> tuple[Slot, Slot]:
    return graph.scalar(layer.real("scale"), "float32"), graph.scalar(layer.integer("zero_point"), dtype)


@lowers("xnn_quantized_input")
def quantized_input(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if is_float(x.dtype):
        graph.inexact("it reads the codes of its input with another scale")
        return graph.add(Identity(), x)
    return graph.add(Dequantize(), x, *_scale_and_zero(layer, graph, x.dtype))


@lowers("xnn_quantized_output")
def quantized_output(layer: Layer, graph: Builder) -> Slot:
    dtype = layer.text("dtype")
    return graph.add(Quantize(dtype), layer.input(), *_scale_and_zero(layer, graph, dtype))


@lowers("xnn_transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(layer.integers("dims")), layer.input())


@lowers("xnn_reshape")
def reshape_(layer: Layer, graph: Builder) -> Slot:
    """A reshape, in which a size of 0 is inferred from the remaining elements."""
    return graph.add(Reshape(tuple(size or -1 for size in layer.integers("shape"))), layer.input())


def _by_axis(layer: Layer, first: str, second: str) -> list[tuple[int, int]]:
    one, other = layer.integers(first), layer.integers(second)
    if len(one) != len(other):
        details = {"value": len(one), "expected": len(other)}
        message = f"its {first} has {len(one)} values, but its {second} has {len(other)}"
        raise ShapeError(message, "invalid-attribute", details=details)
    return list(zip(one, other, strict=True))


@lowers("xnn_slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    """A slice, in which a size of 0 takes the rest of the axis."""
    x = layer.input()
    spans = [
        Span(axis, offset, offset + size if size else END, is_inside=True)
        for axis, (offset, size) in enumerate(_by_axis(layer, "offsets", "sizes"))
        if offset or (size and (size,) != x.known_shape[axis : axis + 1])
    ]
    return graph.add(Slice(tuple(spans)) if spans else Identity(), x)


@lowers("xnn_pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Pad(tuple(_by_axis(layer, "before", "after")), "constant", layer.real("value")), layer.input())


@lowers("xnn_concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(layer.integer("axis")), *layer.inputs())
