"""The size expressions of Reshape, Crop and Interp, such as `-1,*(0h,2),//(1c,4)`."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from netloupe.formats.ncnn.blobs import size_of
from netloupe.model import Dim, Shape
from netloupe.model.dtypes import as_float32
from netloupe.ops import Layer, ShapeError
from netloupe.ops.dims import ceil_quotient, difference, exact_quotient, is_at_most, product, quotient, total

_LARGEST_DENOMINATOR = 1024


class _Ratio(NamedTuple):
    """A term that depends on a free size."""

    numerator: Dim
    denominator: int = 1


_Term = float | _Ratio
_UNKNOWN = _Ratio(None)


def _floor_divide(a: float, b: float) -> float:
    return int(a / b) if isinstance(a, int) and isinstance(b, int) else math.floor(as_float32(a / b))


def _remainder(a: float, b: float) -> float:
    return math.fmod(a, b) + (b if a * b < 0 else 0)


_BINARY: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": _floor_divide,
    "max": max,
    "min": min,
    "/": operator.truediv,
    "pow": math.pow,
    "fmod": math.fmod,
    "remainder": _remainder,
    "atan2": math.atan2,
    "logaddexp": lambda a, b: math.log(math.exp(a) + math.exp(b)),
    "and": lambda a, b: int(a) & int(b),
    "or": lambda a, b: int(a) | int(b),
    "xor": lambda a, b: int(a) ^ int(b),
    "lshift": lambda a, b: int(a) << min(int(b), 32),
    "rshift": lambda a, b: int(a) >> int(b),
}
_FROM_MATH = "trunc ceil floor sqrt exp log log10 erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_UNARY: dict[str, Callable[[float], float]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    "round": lambda a: int(a + math.copysign(0.5, a)),
    "abs": abs,
    "neg": operator.neg,
    "sign": lambda a: (a > 0) - (a < 0),
    "square": lambda a: a * a,
    "rsqrt": lambda a: 1 / math.sqrt(a),
    "reciprocal": lambda a: 1 / a,
}


def listed_sizes(layer: Layer, name: str) -> list[Dim]:
    """The value of the expression in this attribute; empty if there is none."""
    expression = layer.text(name, "")
    if not expression:
        return []
    shapes = [x.shape for x in layer.inputs()]
    stack: list[_Term] = []
    try:
        for token in reversed(re.findall(r"[^(),\s]+", expression)):
            if token in _BINARY:
                a, b = stack.pop(), stack.pop()
                if isinstance(a, _Ratio) or isinstance(b, _Ratio):
                    stack.append(_combined(token, _as_ratio(a), _as_ratio(b)))
                else:
                    stack.append(_as_in_c(_BINARY[token](a, b)))
            elif token in _UNARY:
                a = stack.pop()
                stack.append(_apply_unary(token, a) if isinstance(a, _Ratio) else _as_in_c(_UNARY[token](a)))
            else:
                stack.append(_operand(token, shapes))
        return [quotient(*size) if isinstance(size, _Ratio) else int(size) for size in reversed(stack)]
    except (ArithmeticError, IndexError, ValueError):
        raise ShapeError(f"the expression {expression:.80} has no value for its inputs", "invalid-attribute") from None


def _operand(token: str, shapes: Sequence[Shape | None]) -> _Term:
    if re.fullmatch(r"[0-9][whdcn]", token):
        size = 1 if token[1] == "n" else size_of(shapes[int(token[0])], token[1])
        return size if isinstance(size, int) else _Ratio(size)
    return _as_in_c(int(token) if token.lstrip("+-").isdigit() else float(token))


def _as_ratio(term: _Term) -> _Ratio:
    """A term as a ratio. It is unknown unless float32 holds it exactly, as it does halves and quarters of sizes."""
    ratio = term if isinstance(term, _Ratio) else _Ratio(*term.as_integer_ratio())
    return ratio if _LARGEST_DENOMINATOR % ratio.denominator == 0 else _UNKNOWN


def _combined(function: str, a: _Ratio, b: _Ratio) -> _Ratio:
    left, right = product((a.numerator, b.denominator)), product((b.numerator, a.denominator))
    common = a.denominator * b.denominator
    if function in ("+", "-"):
        return _Ratio(total((left, right)) if function == "+" else difference(left, right), common)
    if function == "*":
        return _Ratio(product((a.numerator, b.numerator)), common)
    if function in ("/", "//") and isinstance(right, int) and right > 0:
        return _Ratio(left, right) if function == "/" else _Ratio(quotient(left, right))
    if function in ("/", "//") and isinstance(right, str):
        return _Ratio(exact_quotient(left, right))
    if function in ("max", "min") and (is_at_most(left, right) or is_at_most(right, left)):
        return b if is_at_most(left, right) == (function == "max") else a
    return _UNKNOWN


def _apply_unary(function: str, a: _Ratio) -> _Ratio:
    """Apply a unary function to a ratio. A term that is rounded is assumed to be a size, and so not negative."""
    if function in ("floor", "trunc", "ceil"):
        return _Ratio((ceil_quotient if function == "ceil" else quotient)(*a))
    if function == "round":
        return _Ratio(quotient(total((product((a.numerator, 2)), a.denominator)), 2 * a.denominator))
    if function in ("neg", "square"):
        return _combined("*", _as_ratio(a), _Ratio(-1) if function == "neg" else _as_ratio(a))
    return _UNKNOWN


def _as_in_c(number: float) -> float:
    if isinstance(number, int) and abs(number) > 2**63:
        raise OverflowError
    return number if isinstance(number, int) else as_float32(number)
