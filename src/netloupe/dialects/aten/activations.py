"""PyTorch's activations."""

from __future__ import annotations

import math
from collections.abc import Mapping

from netloupe.ops import Activation, Builder, Clip, Op, PRelu, Reduce, Slot, Softmax, Where, compose
from netloupe.ops.compose import UNARY_FORMULAS, reshape, scaled, split_evenly

WITHOUT_SETTINGS: Mapping[str, Op] = {
    "relu": Activation("relu"),
    "relu6": Clip(0, 6),
    "selu": Activation("selu", 1.6732632423543772, 1.0507009873554805),
    "silu": Activation("swish"),
    "mish": Activation("mish"),
    "sigmoid": Activation("sigmoid"),
    "logsigmoid": Activation("log_sigmoid"),
    "tanh": Activation("tanh"),
    "hardsigmoid": Activation("hard_sigmoid", 1 / 6, 0.5),
    "hardswish": Activation("hard_swish", 1 / 6, 0.5),
    "softsign": Activation("softsign"),
}
USUAL_SOFTPLUS_THRESHOLD = 20.0
"""PyTorch's default threshold. Above it, log(1 + exp(x)) equals x in float32 anyway."""


def elu(graph: Builder, x: Slot, alpha: float, scale: float, input_scale: float) -> Slot:
    """ATen's general `elu`, as which SELU and CELU are exported. `input_scale` applies to negative values only."""
    if input_scale == 1:
        return graph.add(Activation("elu", alpha) if scale == 1 else Activation("selu", alpha, scale), x)
    bent = scaled(graph, UNARY_FORMULAS["expm1"](graph, scaled(graph, x, input_scale)), alpha)
    return scaled(graph, graph.add(Where(), graph.binary("greater", x, 0), x, bent), scale)


def softmax(graph: Builder, x: Slot, dim: int, log: bool = False) -> Slot:
    if x.shape == ():
        return reshape(graph, graph.add(Softmax(dim, log), reshape(graph, x, (1,))), ())
    return graph.add(Softmax(dim, log), x)


def safe_softmax(graph: Builder, x: Slot, dim: int) -> Slot:
    """A softmax that gives zeros instead of NaN where all scores are minus infinity."""
    largest = x if x.shape == () else graph.add(Reduce("max", (dim,), keeps_axes=True), x)
    is_masked = graph.binary("equal", largest, -math.inf)
    return graph.add(Where(), is_masked, graph.scalar(0, x.dtype), softmax(graph, x, dim))


def softplus(graph: Builder, x: Slot, beta: float, threshold: float) -> Slot:
    smooth = compose.softplus(graph, x, beta)
    if threshold >= USUAL_SOFTPLUS_THRESHOLD:
        return smooth
    return graph.add(Where(), graph.binary("greater", scaled(graph, x, beta), threshold), x, smooth)


def threshold(graph: Builder, x: Slot, limit: float, value: float) -> Slot:
    if value == 0:
        return graph.add(Activation("thresholded_relu", limit), x)
    return graph.add(Where(), graph.binary("less_equal", x, limit), graph.scalar(value, x.dtype), x)


def shrink(graph: Builder, x: Slot, lambd: float, is_hard: bool) -> Slot:
    return graph.add(Activation("shrink", lambd, 0.0 if is_hard else lambd), x)


def prelu(graph: Builder, x: Slot, weight: Slot) -> Slot:
    weight = weight if x.rank else reshape(graph, weight, ())
    return graph.add(PRelu(1 if x.rank > 1 else None), x, weight)


def glu(graph: Builder, x: Slot, dim: int) -> Slot:
    values, gates = split_evenly(graph, x, dim, 2)
    return graph.binary("mul", values, graph.add(Activation("sigmoid"), gates))
