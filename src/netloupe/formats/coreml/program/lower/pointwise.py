"""Arithmetic, comparisons and conversions, element by element."""

from __future__ import annotations

from netloupe.formats.coreml.program.lower.operands import DTYPES, alike, operand, optional
from netloupe.ops import Binary, Builder, Cast, Dequantize, Identity, Layer, Quantize, Slot, Unary, Where
from netloupe.ops.compose import BINARY_FUNCTIONS, UNARY_FUNCTIONS, cast, scaled
from netloupe.ops.errors import UnknownShapeError
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    """A function of one input. Those with a pole at 0 add an epsilon first."""
    if layer.kind not in UNARY_FUNCTIONS:
        raise UnknownShapeError("its function is not known")
    x = scaled(graph, layer.input(), 1, layer.real("epsilon")) if layer.defines("epsilon") else layer.input()
    return graph.add(Unary(UNARY_FUNCTIONS[layer.kind]), x)


@lowers("exp2")
def exp2(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("pow", 2, layer.input())


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    if layer.kind not in BINARY_FUNCTIONS:
        raise UnknownShapeError("its function is not known")
    return graph.add(Binary(BINARY_FUNCTIONS[layer.kind]), *alike(graph, layer.input(0), layer.input(1)))


@lowers("select")
def select(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Where(), cast(graph, layer.input(0), "bool"), *alike(graph, layer.input(1), layer.input(2)))


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), layer.input())


@lowers("const")
def const(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), layer.weight(0, dtype=layer.stored_output().dtype))


@lowers("cast")
def cast_(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Cast(layer.choice("dtype", DTYPES)), layer.input())


@lowers("quantize")
def quantize(layer: Layer, graph: Builder) -> Slot:
    """Quantise in float32, which every opset of ONNX accepts."""
    x, scale = (cast(graph, operand(layer, name), "float32") for name in ("input", "scale"))
    op = Quantize(layer.choice("output_dtype", DTYPES), layer.integer("axis", 0))
    return graph.add(op, x, scale, optional(layer, "zero_point"))


@lowers("dequantize")
def dequantize(layer: Layer, graph: Builder) -> Slot:
    scale = operand(layer, "scale")
    operands = layer.input(), cast(graph, scale, "float32"), optional(layer, "zero_point")
    return cast(graph, graph.add(Dequantize(layer.integer("axis", 0)), *operands), scale.dtype)
