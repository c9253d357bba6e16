"""The elementwise operations in NumPy, for folding constants and for comparing activation functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from netloupe import ops

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: Array) -> Any:
    return np.exp(-np.logaddexp(0, -x))


# The functions that NumPy has under another name, or not at all.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2")},
    **{name: getattr(np, f"logical_{name}") for name in ("and", "or", "xor", "not")},
    "neg": np.negative,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": _erf,
    "is_nan": np.isnan,
    "is_inf": np.isinf,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: a / b if "f" in (a.dtype.kind, b.dtype.kind) else np.trunc(a / b).astype(a.dtype),
    "floor_div": np.floor_divide,
    "pow": np.float_power,
    "max": np.maximum,
    "min": np.minimum,
    "squared_difference": lambda a, b: np.square(a - b),
}
_ACTIVATIONS: dict[str, Callable[[Array, float, float], Any]] = {
    "relu": lambda x, _a, _b: np.maximum(x, 0),
    "leaky_relu": lambda x, a, _: np.where(x < 0, a * x, x),
    "thresholded_relu": lambda x, a, _: np.where(x > a, x, 0),
    "elu": lambda x, a, _: np.where(x < 0, a * np.expm1(x), x),
    "selu": lambda x, a, b: b * np.where(x < 0, a * np.expm1(x), x),
    "celu": lambda x, a, _: np.where(x < 0, a * np.expm1(x / a), x),
    "gelu": lambda x, _a, _b: x / 2 * (1 + _erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x, _a, _b: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "sigmoid": lambda x, _a, _b: _sigmoid(x),
    "hard_sigmoid": lambda x, a, b: np.clip(a * x + b, 0, 1),
    "log_sigmoid": lambda x, _a, _b: -np.logaddexp(0, -x),
    "tanh": lambda x, _a, _b: np.tanh(x),
    "swish": lambda x, _a, _b: x * _sigmoid(x),
    "hard_swish": lambda x, a, b: x * np.clip(a * x + b, 0, 1),
    "mish": lambda x, _a, _b: x * np.tanh(np.logaddexp(0, x)),
    "softplus": lambda x, _a, _b: np.logaddexp(0, x),
    "softsign": lambda x, _a, _b: x / (1 + np.abs(x)),
    "shrink": lambda x, a, b: np.where(np.abs(x) > a, x - np.sign(x) * b, 0),
}


def elementwise(op: ops.Op, operands: Sequence[Array]) -> Array:
    """Evaluates a Unary, Binary, Activation, Clip, PRelu or Where. The operands broadcast as in NumPy."""
    x = operands[0]
    with np.errstate(all="ignore"):
        if isinstance(op, ops.Unary | ops.Binary):
            function = _FUNCTIONS.get(op.function) or getattr(np, op.function)
            result = function(x) if isinstance(op, ops.Unary) else functools.reduce(function, operands)
        elif isinstance(op, ops.Activation):
            result = _ACTIVATIONS[op.function](x, op.alpha, op.beta)
        elif isinstance(op, ops.Clip):
            result = np.minimum(np.maximum(x, op.low), op.high)
        elif isinstance(op, ops.PRelu):
            result = np.where(x < 0, x * operands[1], x)
        else:
            result = np.where(x, operands[1], operands[2])
    return np.asarray(result)
