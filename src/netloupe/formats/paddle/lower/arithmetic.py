"""Functions of one or several elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from netloupe.dialects.aten import arithmetic
from netloupe.formats.paddle.lower.settings import number, stated_dtype
from netloupe.model import Details, format_shape
from netloupe.model.dtypes import is_integer
from netloupe.ops import Binary, Builder, Cast, Identity, Layer, ShapeError, Slot, Squeeze, Unary, Where
from netloupe.ops.compose import (
    BINARY_FUNCTIONS,
    UNARY_FORMULAS,
    UNARY_FUNCTIONS,
    align,
    bitwise,
    cast,
    round_half_away,
)
from netloupe.rules import Lowerings

lowers = Lowerings()

_LOGICAL = ("and", "or", "xor")
_LARGEST_FLOAT32 = 3.4e38
_FORMULAS: Mapping[str, Callable[[Builder, Slot], Slot]] = {
    **UNARY_FORMULAS,
    "log2": lambda graph, x: graph.binary("div", graph.add(Unary("log"), x), math.log(2)),
    "rint": lambda graph, x: graph.add(Unary("round"), x),
    "trunc": lambda graph, x: graph.add(Unary("trunc"), x),
    "isfinite": lambda graph, x: graph.binary("less", graph.add(Unary("abs"), x), math.inf),
}


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    if formula := _FORMULAS.get(layer.op):
        return formula(graph, x)
    if layer.kind not in UNARY_FUNCTIONS:
        return graph.opaque("what it computes is not known", [x], x.fact)[0]
    return graph.add(Unary(UNARY_FUNCTIONS[layer.kind]), cast(graph, x, "bool") if layer.kind == "not" else x)


@lowers("round")
def round_(layer: Layer, graph: Builder) -> Slot:
    """Round. Before Paddle 3, which also added `decimals`, a tie was rounded away from zero."""
    x = layer.input(0)
    if layer.states("decimals"):
        return graph.add(Unary("round"), x)
    return round_half_away(graph, x)


def _lined_up(layer: Layer, graph: Builder, x: Slot, y: Slot) -> tuple[Slot, Slot]:
    """Align the shorter operand at `axis` of the other. It may have extra axes of size 1 beyond the other's end."""
    axis = layer.integer("axis", -1)
    if axis == -1 or x.rank == y.rank:
        return x, y
    short, rank = min(x, y, key=lambda each: each.rank), max(x.rank, y.rank)
    axis = axis if axis >= 0 else rank - short.rank + axis + 1
    if not 0 <= axis < rank:
        details: Details = {"axis": axis, "shape": x.shape, "other_shape": y.shape}
        raise ShapeError(
            f"can't line up {format_shape(x.shape)} and {format_shape(y.shape)} at axis {axis}", details=details
        )
    spare = tuple(range(rank - axis, short.rank))
    lined = align(graph, graph.add(Squeeze(spare), short) if spare else short, rank, axis)
    return (lined, y) if short is x else (x, lined)


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    x, y = _lined_up(layer, graph, layer.input(0), layer.input(1))
    function = BINARY_FUNCTIONS.get(layer.kind)
    if function is None:
        return graph.opaque("what it computes is not known", [x, y], *Binary("add").infer(x.fact, y.fact).outputs)[0]
    dtype = "bool" if function in _LOGICAL else x.dtype if x.dtype == y.dtype else arithmetic.result_type(x, y)
    return graph.add(Binary(function), cast(graph, x, dtype), cast(graph, y, dtype))


@lowers("bitwise")
def bitwise_(layer: Layer, graph: Builder) -> Slot:
    x, function = layer.input(0), layer.op.removeprefix("bitwise_")
    if function == "not":
        return graph.add(Unary("not"), x) if x.dtype == "bool" else graph.binary("sub", -1, x)
    if x.dtype == "bool" and function in _LOGICAL:
        return graph.binary(BINARY_FUNCTIONS[function], x, layer.input(1))
    return bitwise(graph, function, x, layer.input(1))


def in_type_of(x: Slot, operand: float | Slot) -> float | Slot:
    """A setting converted as a kernel for the type of `x` would convert it."""
    if isinstance(operand, Slot) or not is_integer(x.dtype):
        return operand
    if not math.isfinite(operand):
        raise ShapeError(f"can't use {operand} on whole numbers", "invalid-attribute", "warning")
    return int(operand)


@lowers("scale")
def scale(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    factor, bias = (in_type_of(x, number(layer, graph, name, x.dtype)) for name in ("scale", "bias"))
    steps: list[tuple[str, float | Slot]] = [("mul", factor)] * (factor != 1) + [("add", bias)] * (bias != 0)
    for function, operand in steps if layer.flag("bias_after_scale") else reversed(steps):
        x = graph.binary(BINARY_FUNCTIONS[function], x, operand)
    return x if steps else graph.add(Identity(), x)


@lowers("increment")
def increment(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("add", layer.input(0), in_type_of(layer.input(0), layer.real("value")))


@lowers("power")
def power(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    return graph.binary("pow", x, in_type_of(x, number(layer, graph, "y", x.dtype)))


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Slot:
    """Clip. An open end is written as the largest number of the type."""
    x = layer.input(0)
    bounds = (number(layer, graph, name, x.dtype) for name in ("min", "max"))
    low, high = (
        None if not isinstance(bound, Slot) and abs(bound) > _LARGEST_FLOAT32 else in_type_of(x, bound)
        for bound in bounds
    )
    return graph.add(Identity(), x) if low is None and high is None else arithmetic.clamp(graph, x, low, high)


@lowers("sum_of_inputs")
def sum_of_inputs(layer: Layer, graph: Builder) -> Slot:
    parts = layer.inputs()
    return graph.add(Binary("add") if len(parts) > 1 else Identity(), *parts)


@lowers("where")
def where(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Where(), layer.input(0), layer.input(1), layer.input(2))


@lowers("masked_fill")
def masked_fill(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    return graph.add(Where(), cast(graph, layer.input(1), "bool"), cast(graph, layer.input(2), x.dtype), x)


@lowers("lerp")
def lerp(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    return graph.binary("add", x, graph.binary("mul", layer.input(2), graph.binary("sub", layer.input(1), x)))


@lowers("cast")
def cast_(layer: Layer, graph: Builder) -> Slot:
    dtype = stated_dtype(layer)
    return graph.add(Cast(dtype) if dtype else Identity(), layer.input(0))


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    """A copy. A second input is only the variable to write to, or one to wait for."""
    layer.ignore("dst_place_type", "blocking", "col", "name")
    for index in range(1, layer.input_count):
        layer.optional_input(index)
    return graph.add(Identity(), layer.input(0))
