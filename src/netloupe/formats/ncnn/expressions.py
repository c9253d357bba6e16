"""The size expressions of Reshape, Crop and Interp, such as `-1,*(0h,2),//(1c,4)`."""

from __future__ import annotations

import math
import operator
import re
import struct
from collections.abc import Callable, Sequence

from netloupe.formats.ncnn.rules.blobs import size_of
from netloupe.model import Shape
from netloupe.rules import ShapeError


def float32(number: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", number))[0]
    return rounded


def _floor_divide(a: float, b: float) -> float:
    return int(a / b) if isinstance(a, int) and isinstance(b, int) else math.floor(float32(a / b))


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


def evaluate_sizes(expression: str, shapes: Sequence[Shape | None]) -> list[int | None]:
    """The listed sizes, for a layer with inputs of these shapes. One that depends on an unknown size is `None`."""
    stack: list[float | None] = []
    try:
        for token in reversed(re.findall(r"[^(),\s]+", expression)):
            if token in _BINARY:
                a, b = stack.pop(), stack.pop()
                stack.append(None if a is None or b is None else _as_in_c(_BINARY[token](a, b)))
            elif token in _UNARY:
                a = stack.pop()
                stack.append(None if a is None else _as_in_c(_UNARY[token](a)))
            else:
                stack.append(_operand(token, shapes))
        return [None if size is None else int(size) for size in reversed(stack)]
    except (ArithmeticError, IndexError, ValueError):
        raise ShapeError(f"the expression {expression:.80} has no value for its inputs", "invalid-attribute") from None


def _operand(token: str, shapes: Sequence[Shape | None]) -> float | None:
    if re.fullmatch(r"[0-9][whdcn]", token):
        size = 1 if token[1] == "n" else size_of(shapes[int(token[0])], token[1])
        return size if isinstance(size, int) else None
    return _as_in_c(int(token) if token.lstrip("+-").isdigit() else float(token))


def _as_in_c(number: float) -> float:
    if isinstance(number, int) and abs(number) > 2**63:
        raise OverflowError
    return number if isinstance(number, int) else float32(number)
