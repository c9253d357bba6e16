"""Arithmetic, comparison and choice, element by element."""

from __future__ import annotations

from netloupe.formats.tflite.lower.activations import fused_activation
from netloupe.model.dtypes import bit_width, is_float, is_integer
from netloupe.ops import (
    Binary,
    Builder,
    Clip,
    Layer,
    Reduce,
    Slot,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import BINARY_FUNCTIONS, UNARY_FUNCTIONS, align, bitwise, cast
from netloupe.ops.op import like
from netloupe.ops.pointwise import BinaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_TOTAL_ORDER = 2


def need_numbers(graph: Builder, *operands: Slot) -> None:
    for x in operands:
        if x.dtype and not (is_float(x.dtype) or is_integer(x.dtype) or x.dtype == "bool"):
            graph.inexact(f"it computes on values of the type {x.dtype}")


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    need_numbers(graph, x)
    if layer.kind == "cbrt":
        root = graph.binary("pow", graph.add(Unary("abs"), x), 1 / 3)
        return graph.binary("mul", graph.add(Unary("sign"), x), root)
    if layer.kind in UNARY_FUNCTIONS:
        return graph.add(Unary(UNARY_FUNCTIONS[layer.kind]), x)
    return graph.opaque("it computes on complex numbers", [x], like(x.fact))[0]


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    a, b, kind = layer.input(0), layer.input(1), layer.kind
    layer.ignore("pot_scale_int16")  # picks between two ways of rounding
    need_numbers(graph, a, b)
    if kind in ("and", "or", "bitwise_xor") and a.dtype != "bool":
        return bitwise(graph, kind.removeprefix("bitwise_"), a, b)
    if layer.raw("compare_type") == _TOTAL_ORDER:
        graph.inexact("it compares by a total order of floating-point numbers")
    if kind not in BINARY_FUNCTIONS:
        graph.inexact("what it computes is not known")
    op = Binary("fmod" if layer.op == "STABLEHLO_REMAINDER" else BINARY_FUNCTIONS.get(kind, "add"))
    return fused_activation(layer, graph, graph.add(op, a, b))


@lowers("add_all")
def add_all(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Binary("add", broadcasts=False), *layer.inputs())


@lowers("bit_shift")
def bit_shift(layer: Layer, graph: Builder) -> Slot:
    """ONNX shifts only unsigned numbers, so this multiplies or divides, in a type that has the room."""
    x, bits = layer.input(0), bit_width(layer.input(0).dtype) or 64
    if bits > 32:
        graph.inexact(f"it shifts values of the type {x.dtype}")
    count = graph.add(Clip(0, bits - 1), cast(graph, layer.input(1), "int64"))
    function: BinaryFunction = "floor_div" if layer.op == "RIGHT_SHIFT" else "mul"
    return cast(graph, graph.binary(function, cast(graph, x, "int64"), graph.binary("pow", 2, count)), x.dtype)


@lowers("select", "select_broadcast")
def select(layer: Layer, graph: Builder) -> Slot:
    """The older operator does not broadcast, but takes a vector as the conditions along the first axis."""
    condition, a, b = (layer.input(index) for index in range(3))
    if layer.operator.rule == "select":
        if None in (condition.shape, a.shape, b.shape):
            return graph.unknown(a, a.shape)
        if condition.rank == 1 < a.rank:
            condition = align(graph, condition, a.rank, 0)
    return graph.add(Where(), condition, a, b)


@lowers("clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    low, x, high = (layer.input(index) for index in range(3))
    if low.shape is None or high.shape is None:
        return graph.unknown(x, x.shape)
    return graph.binary("min", graph.binary("max", x, low), high)


@lowers("bucketize")
def bucketize(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    dtype = x.dtype if is_float(x.dtype) else "float64"
    each = graph.add(Unsqueeze((-1,)), cast(graph, x, dtype))
    is_reached = graph.binary("greater_equal", each, graph.constant(layer.reals("boundaries"), dtype))
    return graph.add(Reduce("sum", (-1,)), cast(graph, is_reached, "int32"))
