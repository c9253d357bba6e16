"""Arithmetic and comparison, element by element."""

from __future__ import annotations

from netloupe.dialects.tensorflow.lower.pointwise import combined
from netloupe.formats.tflite.lower.activations import fused_activation
from netloupe.ops import Builder, Layer, Slot
from netloupe.rules import Lowerings

lowers = Lowerings()

_TOTAL_ORDER = 2


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("pot_scale_int16")  # picks between two ways of rounding
    if layer.raw("compare_type") == _TOTAL_ORDER:
        graph.inexact("it compares by a total order of floating-point numbers")
    return fused_activation(layer, graph, combined(layer, graph))


@lowers("clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    low, x, high = (layer.input(index) for index in range(3))
    if low.shape is None or high.shape is None:
        return graph.unknown(x, x.shape)
    return graph.binary("min", graph.binary("max", x, low), high)
