"""Layers that read or write int8 codes themselves. Newer files give scales to their values instead."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.mnn.lower.convolutions import convolve
from netloupe.formats.mnn.lower.operands import layout_of, on_image
from netloupe.formats.mnn.schema import runtime_type
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Clip, Dequantize, Identity, Layer, Quantize, ShapeError, Slot
from netloupe.ops.compose import align, cast, scaled
from netloupe.rules import Lowerings

lowers = Lowerings()

_INT8 = -128, 127


def _by_channel(graph: Builder, numbers: Sequence[float], dtype: str = "float32") -> Slot:
    if not numbers:
        raise ShapeError("has no scale", "quantization-mismatch")
    return graph.scalar(numbers[0], dtype) if len(set(numbers)) == 1 else graph.constant(numbers, dtype)


def _channel_axis(layer: Layer) -> int:
    return -1 if layout_of(layer) == "nhwc" else 1


def _bounds(layer: Layer, prefix: str = "") -> tuple[int, int]:
    return layer.integer(f"{prefix}clampMin"), layer.integer(f"{prefix}clampMax")


def _codes(graph: Builder, steps: Slot, bounds: tuple[int, int]) -> Slot:
    """Round and clamp real numbers that are already in units of one code, giving int8 codes."""
    steps = steps if bounds == _INT8 else graph.add(Clip(*bounds), steps)
    return graph.add(Quantize("int8"), steps, graph.scalar(1, "float32"), graph.scalar(0, "int8"))


def _zero_point(layer: Layer) -> float:
    stated = layer.integer("zeroPoint")
    return (*layer.reals("floatzeros"), stated)[0]


@lowers("float_to_int8")
def float_to_int8(layer: Layer, graph: Builder) -> Slot:
    """FloatToInt8, which multiplies by its scales. Without any, the output's own quantisation does the work."""
    x = layer.input()
    if not layer.states("tensorScale"):
        return graph.add(Identity(), x)
    layer.ignore("outputZeroPoint")
    factors = align(
        graph, _by_channel(graph, layer.reals("tensorScale")), x.rank or 1, _channel_axis(layer) * (x.rank > 1)
    )
    return _codes(graph, scaled(graph, graph.binary("mul", x, factors), 1, _zero_point(layer)), _bounds(layer))


@lowers("int8_to_float")
def int8_to_float(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    layer.ignore("clampMin", "clampMax", "outputZeroPoint")
    if not layer.states("tensorScale") or is_float(x.dtype):  # a value with a scale of its own
        layer.ignore("tensorScale", "zeroPoint", "floatzeros")
        return graph.add(Identity(), x)
    scales, stated = _by_channel(graph, layer.reals("tensorScale")), layer.integer("zeroPoint")
    zeros = layer.reals("floatzeros") or (stated,)
    if not any(zeros):
        return graph.add(Dequantize(_channel_axis(layer)), x, scales)
    offsets, scales = (align(graph, each, x.rank, _channel_axis(layer)) for each in (_by_channel(graph, zeros), scales))
    return graph.binary("mul", graph.binary("sub", cast(graph, x, "float32"), offsets), scales)


@lowers("int8_convolution")
def int8_convolution(layer: Layer, graph: Builder) -> Slot:
    """An int8 convolution. In old files its scales map codes to codes; newer ones also state the values' scales."""
    x = layer.input()
    before, after = (layer.real(f"quanParameter.scale{side}") or 1.0 for side in ("In", "Out"))
    zero, output_zero = (layer.integer(f"symmetricQuan.{name}") for name in ("zeroPoint", "outputZeroPoint"))
    layer.ignore("symmetricQuan.tensorScale", "symmetricQuan.clampMin", "symmetricQuan.clampMax")
    has_codes = not is_float(x.dtype)
    if has_codes:
        x = graph.add(Dequantize(), x, graph.scalar(before, "float32"), graph.scalar(zero, x.dtype))
    y = on_image(layer, graph, x, lambda image: convolve(layer, graph, image))
    gives_reals = runtime_type(layer.integer("symmetricQuan.outputDataType")) == "float32"
    if not layer.states("quanParameter.type") and (gives_reals or not has_codes):
        graph.inexact("its scales lead from codes to codes, but it does not have codes on both sides")
    if gives_reals or not has_codes:
        return y
    return _codes(graph, scaled(graph, y, 1 / after, output_zero), _bounds(layer, "symmetricQuan."))


@lowers("int8_eltwise")
def int8_eltwise(layer: Layer, graph: Builder) -> Slot:
    """An int8 Eltwise. The runtime always adds, whatever `type` says, and multiplies by the output's scales."""
    a, b = layer.input(0), layer.input(1)
    layer.ignore("type")
    scales = [
        _by_channel(graph, layer.reals(f"{name}.tensorScale")) for name in ("inputQuan0", "inputQuan1", "outputQuan")
    ]
    summed = graph.binary("add", *(graph.add(Dequantize(), x, each) for x, each in zip((a, b), scales, strict=False)))
    return _codes(graph, graph.binary("mul", summed, align(graph, scales[2], a.rank, 1)), (-127, 127))
