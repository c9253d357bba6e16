"""Operations that work element by element."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, get_args

from netloupe.model import Fact, Shape
from netloupe.ops.norms import channel_problem
from netloupe.ops.op import Inferred, Op, like
from netloupe.ops.shapes import broadcast, equal_shapes

# fmt: off
UnaryFunction = Literal[
    "abs", "neg", "sign", "floor", "ceil", "round", "trunc", "square", "sqrt", "rsqrt", "reciprocal", "exp", "log",
    "erf", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "not",
    "is_nan", "is_inf",
]
ActivationFunction = Literal[
    "relu", "leaky_relu", "thresholded_relu", "elu", "selu", "celu", "gelu", "gelu_tanh", "sigmoid", "hard_sigmoid",
    "log_sigmoid", "tanh", "swish", "hard_swish", "mish", "softplus", "softsign", "shrink",
]
Comparison = Literal["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
BinaryFunction = Comparison | Literal[
    "add", "sub", "mul", "div", "floor_div", "mod", "fmod", "pow", "max", "min", "squared_difference", "atan2",
    "and", "or", "xor",
]
# fmt: on

_GIVE_BOOLEANS = frozenset([*get_args(Comparison), "and", "or", "xor", "not", "is_nan", "is_inf"])


class Unary(Op, frozen=True):
    """An element-wise function of one input. `round` rounds halves to even."""

    function: UnaryFunction

    def infer(self, x: Fact) -> Inferred:
        return Inferred([like(x, "bool" if self.function in _GIVE_BOOLEANS else None)])


class Activation(Op, frozen=True):
    """An activation function. `alpha` and `beta` are 0, except in these functions:

    - leaky_relu, thresholded_relu, elu and celu take ONNX's alpha.
    - selu takes alpha and, as `beta`, gamma.
    - hard_sigmoid is clip(alpha × x + beta, 0, 1), and hard_swish is x times that.
    - shrink takes ONNX's lambd and bias.
    """

    function: ActivationFunction
    alpha: float = 0.0
    beta: float = 0.0

    def infer(self, x: Fact) -> Inferred:
        return Inferred([like(x)])


class Clip(Op, frozen=True):
    low: float = -math.inf
    high: float = math.inf

    def infer(self, x: Fact) -> Inferred:
        return Inferred([like(x)])


class PRelu(Op, frozen=True):
    axis: int | None = None
    """The slope is a vector along this axis, or a single number. With `None` it is broadcast as in NumPy."""

    def infer(self, x: Fact, slope: Fact) -> Inferred:
        problem = None if self.axis is None else channel_problem(x, self.axis, {"slope": slope}, may_be_single=True)
        return Inferred([like(x)], problem=problem)


class Binary(Op, frozen=True):
    """An element-wise function of two inputs. More inputs are combined from left to right.

    `div` of integers rounds toward zero. `mod` has the sign of the divisor, and `fmod` that of the dividend.
    """

    function: BinaryFunction
    broadcasts: bool = True
    """False if all inputs must have the same shape."""

    def infer(self, *inputs: Fact) -> Inferred:
        shape = (broadcast if self.broadcasts else equal_shapes)(fact.shape for fact in inputs)
        # An exponent may have another type than its base.
        dtypes = (fact.dtype for fact in (inputs[:1] if self.function == "pow" else inputs))
        dtype = "bool" if self.function in _GIVE_BOOLEANS else next(filter(None, dtypes), None)
        return Inferred([Fact(shape, dtype, _axes_of_widest(inputs, shape))])


class Where(Op, frozen=True):
    def infer(self, condition: Fact, x: Fact, y: Fact) -> Inferred:
        shape = broadcast([condition.shape, x.shape, y.shape])
        return Inferred([Fact(shape, x.dtype or y.dtype, _axes_of_widest((condition, x, y), shape))])


def _axes_of_widest(inputs: Sequence[Fact], shape: Shape | None) -> str:
    return next((fact.axes for fact in inputs if shape and len(fact.axes) == len(shape)), "")


class Cast(Op, frozen=True):
    dtype: str

    def infer(self, x: Fact) -> Inferred:
        return Inferred([like(x, self.dtype)])


class Quantize(Op, frozen=True):
    """ONNX's QuantizeLinear. A scale of several elements lies along `axis`."""

    dtype: str
    axis: int = 1
    block_size: int = 0

    def infer(self, x: Fact, scale: Fact, zero_point: Fact | None = None) -> Inferred:
        return Inferred([like(x, self.dtype)])


class Dequantize(Op, frozen=True):
    """ONNX's DequantizeLinear. The result has the scale's type."""

    axis: int = 1
    block_size: int = 0

    def infer(self, x: Fact, scale: Fact, zero_point: Fact | None = None) -> Inferred:
        return Inferred([Fact(x.shape, scale.dtype, x.axes)])
