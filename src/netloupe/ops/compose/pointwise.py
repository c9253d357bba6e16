"""Formulas that work element by element."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import get_args

from netloupe.ops.builder import Builder
from netloupe.ops.lowered import Slot
from netloupe.ops.op import OnnxOp
from netloupe.ops.pointwise import Activation, Binary, BinaryFunction, Cast, Unary, UnaryFunction, Where

UNARY_FUNCTIONS: Mapping[str, UnaryFunction] = {name: name for name in get_args(UnaryFunction)}
"""The unary functions by name, for looking up a layer's kind. `BINARY_FUNCTIONS` does the same for binary ones."""
BINARY_FUNCTIONS: Mapping[str, BinaryFunction] = {
    name: name for part in get_args(BinaryFunction) for name in get_args(part)
}
UNARY_FORMULAS: Mapping[str, Callable[[Builder, Slot], Slot]] = {
    "tanh": lambda graph, x: graph.add(Activation("tanh"), x),
    "log10": lambda graph, x: graph.binary("div", graph.add(Unary("log"), x), math.log(10)),
    "log1p": lambda graph, x: graph.add(Unary("log"), graph.binary("add", x, 1)),
    "expm1": lambda graph, x: graph.binary("sub", graph.add(Unary("exp"), x), 1),
}
"""Formulas for the functions of C's math library that some formats have but `Unary` lacks."""


def cast(graph: Builder, x: Slot, dtype: str | None) -> Slot:
    """Cast `x`. No operation is added if it already has that type, or if `dtype` is `None`."""
    return x if dtype is None or dtype == x.dtype else graph.add(Cast(dtype), x)


def scaled(graph: Builder, x: Slot, factor: float, shift: float = 0.0) -> Slot:
    """factor × x + shift. Adds nothing for a factor of 1 or a shift of 0."""
    x = x if factor == 1 else graph.binary("mul", x, factor)
    return graph.binary("add", x, shift) if shift else x


def rectifier(slope: float) -> Activation:
    """A ReLU, with this slope for negative inputs."""
    return Activation("leaky_relu", slope) if slope else Activation("relu")


def swish(graph: Builder, x: Slot, beta: float) -> Slot:
    """x × sigmoid(beta × x)."""
    if beta == 1:
        return graph.add(Activation("swish"), x)
    return graph.binary("mul", x, graph.add(Activation("sigmoid"), scaled(graph, x, beta)))


def round_half_away(graph: Builder, x: Slot) -> Slot:
    """Round halves away from zero, as floor(|x| + 0.5). The last float below 0.5 also rounds up, since the sum does."""
    size = graph.add(Unary("floor"), graph.binary("add", graph.add(Unary("abs"), x), 0.5))
    return graph.binary("mul", graph.add(Unary("sign"), x), size)


def round_as_in_c(graph: Builder, x: Slot) -> Slot:
    """Round halves away from zero exactly, as C's `round` does."""
    whole = graph.add(Unary("trunc"), x)
    return graph.binary("add", whole, graph.add(Unary("trunc"), graph.binary("mul", graph.binary("sub", x, whole), 2)))


def softplus(graph: Builder, x: Slot, beta: float) -> Slot:
    """log(1 + exp(beta × x)) / beta."""
    smooth = graph.add(Activation("softplus"), scaled(graph, x, beta))
    return smooth if beta == 1 else graph.binary("div", smooth, beta)


def tanh_shrink(graph: Builder, x: Slot) -> Slot:
    return graph.binary("sub", x, graph.add(Activation("tanh"), x))


def binary_step(graph: Builder, x: Slot, threshold: float) -> Slot:
    """1 where `x` is above the threshold and 0 elsewhere, in the type of `x`."""
    return cast(graph, graph.binary("greater", x, threshold), x.dtype)


def log_add_exp(graph: Builder, x: Slot, y: Slot) -> Slot:
    """log(exp(x) + exp(y)), in a form that does not overflow."""
    distance = graph.add(Unary("abs"), graph.binary("sub", x, y))
    rest = graph.add(Activation("softplus"), graph.add(Unary("neg"), distance))
    return graph.binary("add", graph.binary("max", x, y), rest)


def divide_unless_zero(graph: Builder, x: Slot, divisor: Slot) -> Slot:
    """x / divisor, or `x` itself where the divisor is 0."""
    is_zero, one = graph.binary("equal", divisor, 0), graph.scalar(1, divisor.dtype)
    return graph.binary("div", x, graph.add(Where(), is_zero, one, divisor))


def bitwise(graph: Builder, function: str, *operands: Slot) -> Slot:
    """A bitwise operation on integers. `function` is "and", "or" or "xor"."""
    facts = Binary("add").infer(*(x.fact for x in operands)).outputs
    return graph.add(OnnxOp(f"Bitwise{function.capitalize()}", tuple(facts), since=18), *operands)
