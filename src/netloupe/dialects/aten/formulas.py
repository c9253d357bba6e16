"""PyTorch's element-wise functions that take several operations."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping

from netloupe.dialects.aten.arithmetic import Operand, as_tensor, binary, floating, result_type, unary, where
from netloupe.dialects.aten.movement import flatten
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Reduce, Slot, Unary, Unsqueeze
from netloupe.ops.compose import bitwise, cast

LARGEST_FLOATS: Mapping[str | None, float] = {
    "float16": 65504.0,
    "bfloat16": (2 - 2**-7) * 2**127,
    "float32": (2 - 2**-23) * 2**127,
    "float64": sys.float_info.max,
}
REAL_TYPES: Mapping[str | None, str] = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
"""For each complex type, the type of its real and imaginary parts."""


def _real(graph: Builder, x: Slot) -> Slot:
    return cast(graph, x, floating(x.dtype))


def logical_not(graph: Builder, x: Slot) -> Slot:
    return graph.add(Unary("not"), cast(graph, x, "bool"))


def is_nan(graph: Builder, x: Slot) -> Slot:
    return graph.add(Unary("is_nan"), _real(graph, x))


def _is_finite(graph: Builder, x: Slot) -> Slot:
    return graph.binary("less", unary(graph, "abs", _real(graph, x)), math.inf)


def _sinc(graph: Builder, x: Slot) -> Slot:
    angle = binary(graph, "mul", x, math.pi)
    return where(graph, graph.binary("equal", angle, 0), 1, graph.binary("div", unary(graph, "sin", angle), angle))


def _x_log_y(graph: Builder, x: Slot, y: Slot) -> Slot:
    is_zero = graph.binary("and", graph.binary("equal", x, 0), logical_not(graph, is_nan(graph, y)))
    return where(graph, is_zero, 0, binary(graph, "mul", x, unary(graph, "log", y)))


def _without_nans(graph: Builder, name: str, x: Slot, y: Slot) -> Slot:
    if is_float(x.dtype):
        x, y = where(graph, is_nan(graph, x), y, x), where(graph, is_nan(graph, y), x, y)
    return binary(graph, name, x, y)


def _hypot(graph: Builder, x: Slot, y: Slot) -> Slot:
    # The squares could overflow a narrower type.
    squares = (unary(graph, "square", cast(graph, each, "float64")) for each in (x, y))
    return cast(graph, unary(graph, "sqrt", graph.binary("add", *squares)), floating(x.dtype))


def _heaviside(graph: Builder, x: Slot, y: Slot) -> Slot:
    return where(graph, graph.binary("equal", x, 0), y, cast(graph, binary(graph, "gt", x, 0), x.dtype))


OF_ONE: Mapping[str, Callable[[Builder, Slot], Slot]] = {
    "log2": lambda graph, x: graph.binary("div", unary(graph, "log", x), math.log(2)),
    "exp2": lambda graph, x: graph.binary("pow", 2, _real(graph, x)),
    "erfc": lambda graph, x: graph.binary("sub", 1, unary(graph, "erf", x)),
    "frac": lambda graph, x: graph.binary("sub", x, unary(graph, "trunc", x)),
    "sinc": _sinc,
    "deg2rad": lambda graph, x: binary(graph, "mul", x, math.pi / 180),
    "rad2deg": lambda graph, x: binary(graph, "mul", x, 180 / math.pi),
    "isnan": is_nan,
    "isinf": lambda graph, x: graph.add(Unary("is_inf"), _real(graph, x)),
    "isfinite": _is_finite,
    "isposinf": lambda graph, x: binary(graph, "eq", x, math.inf),
    "isneginf": lambda graph, x: binary(graph, "eq", x, -math.inf),
    "logical_not": logical_not,
    "__not__": logical_not,
    "bitwise_not": lambda graph, x: logical_not(graph, x) if x.dtype == "bool" else bitwise(graph, "not", x),
}
OF_TWO: Mapping[str, Callable[[Builder, Slot, Slot], Slot]] = {
    "xlogy": _x_log_y,
    "hypot": _hypot,
    "heaviside": _heaviside,
    "fmax": lambda graph, x, y: _without_nans(graph, "maximum", x, y),
    "fmin": lambda graph, x, y: _without_nans(graph, "minimum", x, y),
}
"""Formulas for functions of two operands, both of which already have the promoted type."""


def lerp(graph: Builder, start: Slot, end: Operand, weight: Operand) -> Slot:
    return binary(graph, "add", start, binary(graph, "mul", binary(graph, "sub", end, start), weight))


def nan_to_num(graph: Builder, x: Slot, nan: Operand, highest: Operand, lowest: Operand) -> Slot:
    tests = is_nan(graph, x), graph.binary("equal", x, math.inf), graph.binary("equal", x, -math.inf)
    for test, replacement in zip(tests, (nan, highest, lowest), strict=True):
        x = where(graph, test, as_tensor(graph, replacement, x.dtype), x)
    return x


def is_in(graph: Builder, elements: Operand, candidates: Operand) -> Slot:
    dtype = result_type(elements, candidates)
    column = graph.add(Unsqueeze((-1,)), as_tensor(graph, elements, dtype))
    row = flatten(graph, as_tensor(graph, candidates, dtype), 0, -1)
    return graph.add(Reduce("max", (-1,)), graph.binary("equal", column, row))


def is_close(graph: Builder, x: Slot, y: Slot, rtol: Operand, atol: Operand, equal_nan: bool) -> Slot:
    is_equal, x, y = binary(graph, "eq", x, y), _real(graph, x), _real(graph, y)
    distance = unary(graph, "abs", binary(graph, "sub", x, y))
    allowed = binary(graph, "add", binary(graph, "mul", unary(graph, "abs", y), rtol), atol)
    is_near = graph.binary("and", binary(graph, "le", distance, allowed), _is_finite(graph, distance))
    close = graph.binary("or", is_equal, is_near)
    return graph.binary("or", close, graph.binary("and", is_nan(graph, x), is_nan(graph, y))) if equal_nan else close
