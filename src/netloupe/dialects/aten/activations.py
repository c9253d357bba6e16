"""PyTorch's activations."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.ops import Activation, Builder, Clip, Op, PRelu, Slot, Where, compose
from netloupe.ops.compose import scaled, split_evenly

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
"""From here on, log(1 + exp(x)) is x in float32 anyway."""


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
    return graph.add(PRelu(1 if x.rank > 1 else None), x, weight)


def glu(graph: Builder, x: Slot, dim: int) -> Slot:
    values, gates = split_evenly(graph, x, dim, 2)
    return graph.binary("mul", values, graph.add(Activation("sigmoid"), gates))
