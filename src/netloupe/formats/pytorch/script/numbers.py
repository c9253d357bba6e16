"""Arithmetic on numbers: worked out for constants, and recorded for those that depend on the input."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import Boxed, NotFollowedError, RaisedError, describe, number_type
from netloupe.model import Value


def _shifted(value: int, count: int) -> int:
    return value << min(count, 64)


_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "neg", "__and__", "__or__")},
    **{name: getattr(operator, name) for name in ("__xor__", "__rshift__", "eq", "ne", "lt", "le", "gt", "ge")},
    **{name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "exp", "log", "log2", "log10", "log1p", "pow")},
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "tanh", "atan", "atan2", "erf", "fabs", "fmod")},
    **{name: getattr(math, name) for name in ("isnan", "isinf", "isfinite", "degrees", "radians", "copysign", "gcd")},
    "div": operator.truediv,
    "remainder": operator.mod,
    "divmod": divmod,
    "round": lambda value: float(round(value)),
    "__not__": operator.not_,
    "__lshift__": _shifted,
    "__range_length": lambda start, end, step: max(0, -((start - end) // step)),
    "__derive_index": lambda index, start, step: start + index * step,
    "prim::abs": abs,
    "prim::max": max,
    "prim::min": min,
}
_CONVERSIONS = {"int": ("Int", int), "float": ("Float", float), "bool": ("Bool", bool)}
_KEEP_SIGN = ("add", "mul", "floordiv", "remainder")
_ON_BOXES = {
    **{name: name for name in ("add", "sub", "rsub", "mul", "remainder", "neg")},
    "floor_divide": "floordiv",
    "div": "floordiv",
}


def is_arithmetic(op: str) -> bool:
    return op in _FUNCTIONS


def compute(tracer: Tracer, op: str, *operands: Any) -> Any:
    """Apply an operator to numbers: fold it if all are constants, and otherwise record a layer."""
    if not any(isinstance(operand, Computed) for operand in operands):
        return _folded(op, operands)
    match op, operands:
        case "__derive_index", [index, start, step]:
            return compute(tracer, "add", compute(tracer, "mul", index, step), start)
        case "__range_length", [start, end, step]:
            span = compute(tracer, "sub", end, start)
            is_forward = isinstance(step, int) and step > 0
            padded = compute(tracer, "add", span, step - 1) if is_forward else compute(tracer, "neg", span)
            steps = compute(tracer, "floordiv", padded, step)
            return compute(tracer, "prim::max", steps if is_forward else compute(tracer, "neg", steps), 0)
        case ("add" | "sub", [Computed() as number, int(0)]) | ("mul" | "floordiv", [Computed() as number, int(1)]):
            return number
        case ("__and__", [True, other] | [other, True]) | ("__or__", [False, other] | [other, False]):
            return other
        case ("__and__", [False, _] | [_, False]) | ("__or__", [True, _] | [_, True]):
            return op == "__or__"
        case "divmod", _:
            return compute(tracer, "floordiv", *operands), compute(tracer, "remainder", *operands)
        case "pow", [base, exponent] if number_type(base) == "int":  # its result is a float even so
            operands = convert(tracer, base, "float"), exponent
    result = tracer.emit(op, *operands)
    if op in _KEEP_SIGN and isinstance(result, Computed) and all(_is_never_negative(tracer, x) for x in operands):
        tracer.never_negative.add(result.value)
    return result


def _folded(op: str, operands: Sequence[Any]) -> Any:
    try:
        result = _FUNCTIONS[op](*operands)
    except (ArithmeticError, ValueError, TypeError) as error:
        if isinstance(error, ZeroDivisionError) and op != "div":
            raise RaisedError("division by zero") from None
        raise NotFollowedError(f"{op} has no plain result for the constants that it gets") from None
    return _checked(result)


def _checked(number: Any) -> Any:
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        raise NotFollowedError("a whole number needs more than 64 bits")
    return number


def convert(tracer: Tracer, value: Any, type: str) -> Any:
    """Convert a value to `int`, `float` or `bool`, or to `number`, which keeps its type."""
    if isinstance(value, Boxed):
        value = value.tensor if value.tensor and tracer.recorder.is_changed(value.tensor) else value.number
    if type == "number":
        return tracer.emit("item", value) if isinstance(value, Value) else value
    op, function = _CONVERSIONS[type]
    if isinstance(value, Value | Computed):
        return value if number_type(value) == type else tracer.emit(op, value)
    try:
        return _checked(function(value[:100] if isinstance(value, str) else value))
    except (ArithmeticError, ValueError, TypeError):
        raise NotFollowedError(f"it converts {describe(value)} to the type {type}") from None


def on_boxes(tracer: Tracer, op: str, arguments: list[Any], keywords: Mapping[str, Any]) -> Boxed | None:
    """Integer arithmetic on sizes that traced code has wrapped in tensors; `None` if the call does anything more."""
    plain, operands = op.removesuffix("_"), [_whole_number(tracer, argument) for argument in arguments]
    if not arguments or operands[0] is None:
        return None
    if op in ("detach", "contiguous", "clone", "floor", "ceil") or (op == "to" and _keeps_int64(arguments[1:])):
        return arguments[0] if op in ("detach", "contiguous", "to") else Boxed(operands[0], tracer.place)
    if plain in ("add", "sub", "rsub") and operands[2:] == [1]:
        del operands[2:]
    mode = keywords.get("rounding_mode", "trunc" if tracer.version < 4 else None) if plain == "div" else "floor"
    is_floor = mode == "floor" or (mode == "trunc" and all(_is_never_negative(tracer, each) for each in operands))
    is_plain = all(name == "rounding_mode" or (name, value) == ("alpha", 1) for name, value in keywords.items())
    if plain not in _ON_BOXES or not (is_floor and is_plain) or None in operands:
        return None
    if len(operands) != (1 if plain == "neg" else 2):
        return None
    first = arguments[0]
    if plain != op and not (isinstance(first, Boxed) and first.tensor is None and first.place[0] is tracer.recorder):
        return None
    number = (
        compute(tracer, "sub", *operands[::-1]) if plain == "rsub" else compute(tracer, _ON_BOXES[plain], *operands)
    )
    if number_type(number) != "int":
        return None
    if plain == op:
        return Boxed(number, tracer.place)
    box: Boxed = first
    box.number = number
    return box


def _keeps_int64(arguments: Sequence[Any]) -> bool:
    return next((argument for argument in arguments if not isinstance(argument, str)), None) == 4 and not any(
        argument is True for argument in arguments
    )


def _whole_number(tracer: Tracer, value: Any) -> Any:
    if isinstance(value, Boxed):
        return None if value.tensor and tracer.recorder.is_changed(value.tensor) else value.number
    number = tracer.wrapped_numbers.get(value) if isinstance(value, Value) else value
    return number if number_type(number) == "int" else None


def _is_never_negative(tracer: Tracer, number: Any) -> bool:
    return number.value in tracer.never_negative if isinstance(number, Computed) else number is not None and number >= 0
