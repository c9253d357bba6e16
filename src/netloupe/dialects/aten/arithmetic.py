"""PyTorch's element-wise arithmetic, with its promotion of element types."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import get_args

from msgspec.structs import replace

from netloupe.model import Fact
from netloupe.model.dtypes import bit_width, is_float, is_integer
from netloupe.ops import Binary, Builder, Clip, Slot, Unary, Where
from netloupe.ops.compose import UNARY_FORMULAS, bitwise, cast, log_add_exp
from netloupe.ops.pointwise import BinaryFunction, Comparison, UnaryFunction

Operand = Slot | float
"""A tensor, or a Python number: a bool, an int or a float."""


class ComputedNumber(Slot, frozen=True):
    """A Python number that the graph computes, such as a size. It is promoted as a number, not as a tensor."""


_HALF_RANGE = 2.0**-14, 65504.0
_KEEP_INTEGERS = ("abs", "neg", "sign", "floor", "ceil", "round", "trunc", "square")
_FOR_ANY_TYPE: Mapping[str, UnaryFunction] = {name: name for name in get_args(UnaryFunction) if name in _KEEP_INTEGERS}
_FOR_FLOATS: Mapping[str, UnaryFunction] = {
    name: name for name in get_args(UnaryFunction) if name not in (*_FOR_ANY_TYPE, "not", "is_nan", "is_inf")
}
UNARY_NAMES = frozenset([*_FOR_ANY_TYPE, *_FOR_FLOATS, *UNARY_FORMULAS])

COMPARISONS: Mapping[str, Comparison] = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_BINARY: Mapping[str, BinaryFunction] = {
    **COMPARISONS,
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "div": "div",
    "pow": "pow",
    "fmod": "fmod",
    "atan2": "atan2",
    "floor_divide": "floor_div",
    "remainder": "mod",
    "maximum": "max",
    "minimum": "min",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
}
_FOR_BOOLEANS: Mapping[str, BinaryFunction] = {"add": "or", "max": "or", "mul": "and", "min": "and"}
BINARY_NAMES = frozenset([*_BINARY, "logaddexp", "bitwise_left_shift", "bitwise_right_shift"])


def is_tensor(operand: object) -> bool:
    return isinstance(operand, Slot) and not isinstance(operand, ComputedNumber)


def dtype_of(operand: Operand) -> str | None:
    """An operand's element type. For a number, this is the type of the tensor that PyTorch would make from it."""
    if isinstance(operand, ComputedNumber) and is_float(operand.dtype):
        return "float32"
    if isinstance(operand, Slot):
        return operand.dtype
    return "bool" if isinstance(operand, bool) else "int64" if isinstance(operand, int) else "float32"


def _category(dtype: str) -> int:
    return 0 if dtype == "bool" else 3 if dtype.startswith("complex") else 2 if is_float(dtype) else 1


def result_type(*operands: Operand) -> str | None:
    """The promoted type of the operands, as in `torch.result_type`.

    The highest category wins: float, then integer, then bool. Within it, tensors with axes outrank scalar tensors,
    which outrank numbers. Among equals, the widest type wins.
    """
    ranked = []
    for operand in operands:
        if (dtype := dtype_of(operand)) is None:
            return None
        priority = 1 + (operand.shape != ()) if isinstance(operand, Slot) and is_tensor(operand) else 0
        ranked.append((_category(dtype), priority, bit_width(dtype) or 0, dtype))
    highest = max(ranked)[:3]
    best = {entry[3] for entry in ranked if entry[:3] == highest}
    return best.pop() if len(best) == 1 else "int16" if "int8" in best else "float32"


def floating(dtype: str | None) -> str | None:
    """The type in which a floating-point function computes on this type: float32 for integers and booleans."""
    return "float32" if dtype and _category(dtype) < 2 else dtype


def as_tensor(graph: Builder, operand: Operand, dtype: str | None) -> Slot:
    if isinstance(operand, Slot):
        return cast(graph, Slot(operand.source, operand.index, operand.fact, operand.output), dtype)
    if dtype is None or _category(dtype) > 1:
        return graph.scalar(operand, dtype)
    if dtype == "bool":
        return graph.scalar(bool(operand), dtype)
    count = 2 ** (bit_width(dtype) or 0)
    lowest = 0 if dtype.startswith("u") else -count // 2
    if not lowest <= operand < lowest + count:
        return graph.opaque(f"its number {operand} does not fit {dtype}", [], Fact((), dtype))[0]
    return graph.scalar(int(operand), dtype)


def as_number(graph: Builder, operand: Operand) -> Slot:
    """An operand as a tensor of the type in which Python computes with it: bool, int64 or float64."""
    dtype = dtype_of(operand)
    is_whole = is_integer(dtype) and dtype != "bool"
    return as_tensor(graph, operand, "float64" if is_float(dtype) else "int64" if is_whole else dtype)


def unary(graph: Builder, name: str, x: Slot) -> Slot:
    """Apply one of the functions in `UNARY_NAMES`."""
    if name in _FOR_ANY_TYPE:
        return graph.add(Unary(_FOR_ANY_TYPE[name]), x)
    x = cast(graph, x, floating(x.dtype))
    return graph.add(Unary(_FOR_FLOATS[name]), x) if name in _FOR_FLOATS else UNARY_FORMULAS[name](graph, x)


def binary(graph: Builder, name: str, left: Operand, right: Operand) -> Slot:
    """Apply one of the functions in `BINARY_NAMES`, with type promotion."""
    dtype = result_type(left, right)
    dtype = floating(dtype) if name in ("div", "atan2", "logaddexp") else dtype
    # ONNX can't compare booleans by order.
    dtype = "int32" if dtype == "bool" and name in ("lt", "le", "gt", "ge") else dtype
    if dtype == "float16" and name in ("mul", "div") and any(map(_is_beyond_half, (left, right))):
        return cast(graph, binary(graph, name, as_tensor(graph, left, "float32"), right), dtype)
    x, y = _promoted(graph, left, dtype), _promoted(graph, right, dtype)
    if name == "logaddexp":
        return log_add_exp(graph, x, y)
    if name.endswith("_shift"):
        return graph.binary("mul" if "left" in name else "floor_div", x, graph.binary("pow", 2, y))
    if name.startswith("bitwise") and dtype != "bool":
        if is_integer(dtype):
            return bitwise(graph, name.removeprefix("bitwise_"), x, y)
        why = "it works on bits, but its inputs are not known to be integers"
        return graph.opaque(why, [x, y], *Binary("add").infer(x.fact, y.fact).outputs)[0]
    if name == "remainder" and dtype == "int64" and any(isinstance(item, str) for item in x.fact.contents or ()):
        # Written like this, the remainder of a symbolic size stays an expression.
        return graph.binary("sub", x, graph.binary("mul", graph.binary("floor_div", x, y), y))
    function = _BINARY[name]
    return graph.binary(_FOR_BOOLEANS.get(function, function) if dtype == "bool" else function, x, y)


def _promoted(graph: Builder, operand: Operand, dtype: str | None) -> Slot:
    """Cast an operand to the promoted type. If that is unknown, only a float tensor with axes keeps its own type."""
    x = as_tensor(graph, operand, dtype)
    if dtype is None and x.dtype and (x.shape == () or not is_float(x.dtype)):
        return replace(x, fact=Fact(x.shape, None, x.fact.axes))
    return x


def _is_beyond_half(operand: Operand) -> bool:
    """Whether a number is outside float16's range. PyTorch does not round such a factor to float16 first."""
    return not isinstance(operand, Slot) and operand != 0 and not _HALF_RANGE[0] <= abs(operand) <= _HALF_RANGE[1]


def add(graph: Builder, name: str, left: Operand, right: Operand, alpha: Operand) -> Slot:
    """left ± alpha × right. `name` is "add" or "sub"."""
    if alpha != 1:
        dtype = result_type(left, right)
        left, right = as_tensor(graph, left, dtype), binary(graph, "mul", as_tensor(graph, right, dtype), alpha)
    return binary(graph, name, left, right)


def divide(graph: Builder, left: Operand, right: Operand, rounding: str) -> Slot:
    """left / right. `rounding` is "floor", "trunc", or empty for true division."""
    if rounding != "trunc":
        return binary(graph, "floor_divide" if rounding else "div", left, right)
    dtype = result_type(left, right)
    quotient = graph.binary("div", as_tensor(graph, left, dtype), as_tensor(graph, right, dtype))
    return quotient if is_integer(dtype) else graph.add(Unary("trunc"), quotient)


def where(graph: Builder, condition: Slot, x: Operand, y: Operand) -> Slot:
    dtype = result_type(x, y)
    return graph.add(Where(), cast(graph, condition, "bool"), as_tensor(graph, x, dtype), as_tensor(graph, y, dtype))


def masked_fill(graph: Builder, x: Slot, mask: Slot, value: Operand) -> Slot:
    return graph.add(Where(), cast(graph, mask, "bool"), as_tensor(graph, value, x.dtype), x)


def clamp(graph: Builder, x: Slot, low: Operand | None, high: Operand | None) -> Slot:
    if isinstance(low, Slot) or isinstance(high, Slot):
        x = x if low is None else binary(graph, "maximum", x, low)
        return x if high is None else binary(graph, "minimum", x, high)
    x = cast(graph, x, result_type(x, *(bound for bound in (low, high) if bound is not None)))
    return graph.add(Clip(-math.inf if low is None else low, math.inf if high is None else high), x)
