"""Arithmetic, comparison and choice, element by element."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from netloupe.dialects.tensorflow.operands import need_numbers
from netloupe.model.dtypes import bit_width, is_float
from netloupe.model.shape import element_count
from netloupe.ops import Binary, Builder, Clip, Expand, Layer, OnnxOp, PRelu, Reduce, Slot, Unary, Unsqueeze, Where
from netloupe.ops.compose import BINARY_FUNCTIONS, UNARY_FORMULAS, UNARY_FUNCTIONS, align, bitwise, cast, reshape
from netloupe.ops.op import like
from netloupe.ops.pointwise import BinaryFunction
from netloupe.ops.shapes import broadcast
from netloupe.rules import Lowerings

lowers = Lowerings()


_FORMULAS: Mapping[str, Callable[[Builder, Slot], Slot]] = {
    **UNARY_FORMULAS,
    "cbrt": lambda graph, x: graph.binary(
        "mul", graph.add(Unary("sign"), x), graph.binary("pow", graph.add(Unary("abs"), x), 1 / 3)
    ),
    "erfc": lambda graph, x: graph.binary("sub", 1, graph.add(Unary("erf"), x)),
    "is_finite": lambda graph, x: graph.binary("less", graph.add(Unary("abs"), x), math.inf),
    "bitwise_not": lambda graph, x: graph.add(OnnxOp("BitwiseNot", (like(x.fact),), since=18), x),
}
_TRUNCATING_REMAINDERS = ("STABLEHLO_REMAINDER", "Mod", "TruncateMod")


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    need_numbers(graph, x)
    if layer.kind in UNARY_FUNCTIONS:
        return graph.add(Unary(UNARY_FUNCTIONS[layer.kind]), x)
    if layer.kind in _FORMULAS:
        return _FORMULAS[layer.kind](graph, x)
    return graph.opaque("it computes on complex numbers", [x], like(x.fact))[0]


def combined(layer: Layer, graph: Builder) -> Slot:
    """Combine the layer's two inputs with the function that its kind names."""
    a, b, kind = layer.input(0), layer.input(1), layer.kind
    need_numbers(graph, a, b)
    if (
        (function := kind.removeprefix("bitwise_")) in ("and", "or", "xor")
        and a.dtype != "bool"
        and (a.dtype or function != kind)
    ):
        return bitwise(graph, function, a, b)
    if kind not in BINARY_FUNCTIONS:
        graph.inexact("what it computes is not known")
    return graph.add(Binary("fmod" if layer.op in _TRUNCATING_REMAINDERS else BINARY_FUNCTIONS.get(kind, "add")), a, b)


@lowers("add_all")
def add_all(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("shape")
    return graph.add(Binary("add", broadcasts=False), *layer.inputs())


@lowers("bit_shift")
def bit_shift(layer: Layer, graph: Builder) -> Slot:
    """A bit shift, as a product or quotient in int64, since ONNX shifts only unsigned numbers."""
    x, bits = layer.input(0), bit_width(layer.input(0).dtype) or 64
    if bits > 32:
        graph.inexact(f"it shifts values of the type {x.dtype}")
    count = graph.add(Clip(0, bits - 1), cast(graph, layer.input(1), "int64"))
    function: BinaryFunction = "floor_div" if layer.op in ("RIGHT_SHIFT", "RightShift") else "mul"
    return cast(graph, graph.binary(function, cast(graph, x, "int64"), graph.binary("pow", 2, count)), x.dtype)


@lowers("select", "select_broadcast")
def select(layer: Layer, graph: Builder) -> Slot:
    """Select and SelectV2. The older one does not broadcast, but takes a vector of conditions along the first axis."""
    condition, a, b = (layer.input(index) for index in range(3))
    if layer.operator.rule == "select":
        if None in (condition.shape, a.shape, b.shape):
            return graph.unknown(a, a.shape)
        if condition.rank == 1 < a.rank:
            condition = align(graph, condition, a.rank, 0)
    return graph.add(Where(), condition, a, b)


@lowers("bucketize")
def bucketize(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    dtype = x.dtype if is_float(x.dtype) else "float64"
    each = graph.add(Unsqueeze((-1,)), cast(graph, x, dtype))
    is_reached = graph.binary("greater_equal", each, graph.constant(layer.reals("boundaries"), dtype))
    return graph.add(Reduce("sum", (-1,)), cast(graph, is_reached, "int32"))


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    return with_slopes(graph, layer.input(0), layer.input(1))


def with_slopes(graph: Builder, x: Slot, slope: Slot) -> Slot:
    """A PReLU whose input and slopes are broadcast against each other."""
    shape = broadcast([x.shape, slope.shape])
    if shape is None:
        return graph.unknown(x)
    if shape != x.shape and None not in shape:
        x = graph.add(Expand(shape), x)
    if slope.shape and element_count(slope.shape[:-1]) == 1 and slope.shape[-1] == shape[-1] and shape == x.shape:
        return graph.add(PRelu(-1), x, reshape(graph, slope, slope.shape[-1:]))
    return graph.add(PRelu(), x, slope) if shape == x.shape else graph.unknown(x, shape)
