"""The activation functions, most of which are a key of another section."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping

from netloupe import ops
from netloupe.ops import Activation, Builder, Layer, ShapeError, Slot
from netloupe.ops.compose import scaled
from netloupe.rules import Lowerings

lowers = Lowerings()

Formula = Callable[[Builder, Slot], Slot]

_EPSILON = 0.0001


def _bent(graph: Builder, x: Slot, low: float, high: float, inner_slope: float, outer_slope: float) -> Slot:
    """A line through 0 with one slope between the bounds, and another outside them."""
    inner = scaled(graph, graph.add(ops.Clip(low, high), x), inner_slope - outer_slope)
    return graph.binary("add", inner, scaled(graph, x, outer_slope))


def _hard_mish(graph: Builder, x: Slot) -> Slot:
    return graph.binary("mul", x, graph.add(Activation("hard_sigmoid", 0.5, 1.0), x))


def _stair(graph: Builder, x: Slot) -> Slot:
    """Flat from each even number to the next odd one, and then rising by 1."""
    step = graph.add(ops.Unary("floor"), scaled(graph, x, 0.5))
    rise = graph.add(Activation("relu"), graph.binary("sub", x, scaled(graph, step, 2, 1)))
    return graph.binary("add", step, rise)


def shares(graph: Builder, x: Slot, axis: int) -> Slot:
    """Divide each element by the sum along an axis, to which Darknet adds an epsilon."""
    return graph.binary("div", x, scaled(graph, graph.add(ops.Reduce("sum", (axis,), True), x), 1, _EPSILON))


def softmax_shares(graph: Builder, x: Slot, axis: int) -> Slot:
    below_largest = graph.binary("sub", x, graph.add(ops.Reduce("max", (axis,), True), x))
    return shares(graph, graph.add(ops.Unary("exp"), below_largest), axis)


ACTIVATIONS: Mapping[str, tuple[str | None, ops.Op | Formula]] = {
    "linear": (None, lambda graph, x: x),
    "leaky": ("leaky_relu", Activation("leaky_relu", 0.1)),
    "logistic": ("sigmoid", Activation("sigmoid")),
    "relu": ("relu", Activation("relu")),
    "relu6": ("relu6", ops.Clip(0, 6)),
    "mish": ("mish", Activation("mish")),
    "swish": ("swish", Activation("swish")),
    "tanh": ("tanh", Activation("tanh")),
    "elu": ("elu", Activation("elu", 1.0)),
    "selu": ("selu", Activation("selu", 1.6732, 1.0507)),
    "gelu": ("gelu", Activation("gelu_tanh")),
    "relie": ("leaky_relu", Activation("leaky_relu", 0.01)),
    "revleaky": ("leaky_relu", Activation("leaky_relu", 0.1)),
    "hardtan": ("clip", ops.Clip(-1, 1)),
    "hard_mish": ("activation", _hard_mish),
    "loggy": ("activation", lambda graph, x: scaled(graph, graph.add(Activation("sigmoid"), x), 2, -1)),
    "ramp": ("activation", lambda graph, x: scaled(graph, graph.add(Activation("leaky_relu", 1 / 11), x), 1.1)),
    "plse": ("activation", lambda graph, x: scaled(graph, _bent(graph, x, -4, 4, 0.125, 0.01), 1, 0.5)),
    "lhtan": ("activation", lambda graph, x: _bent(graph, x, 0, 1, 1, 0.001)),
    "stair": ("activation", _stair),
    "normalize_channels": ("activation", lambda graph, x: shares(graph, graph.add(Activation("relu"), x), 1)),
    "normalize_channels_softmax": ("softmax", lambda graph, x: shares(graph, graph.add(ops.Unary("exp"), x), 1)),
    "normalize_channels_softmax_maxval": ("softmax", lambda graph, x: softmax_shares(graph, x, 1)),
}
"""The kind and the formula of each activation, by Darknet's name."""

OF_CONVOLUTIONS = frozenset(name for name in ACTIVATIONS if "ish" in name or name.startswith("normalize"))
"""The activations that only convolutions support in full. A layer that lacks one gives zeros in Darknet."""


def activation_kind(name: object) -> str | None:
    return ACTIVATIONS[name][0] if isinstance(name, str) and name in ACTIVATIONS else None


def activate(graph: Builder, x: Slot, name: str, also: Container[str] = ()) -> Slot:
    """Apply an activation. `also` lists the activations in `OF_CONVOLUTIONS` that this layer supports."""
    if name not in ACTIVATIONS:
        graph.inexact(f"its activation {name:.60} is not known")
        return x
    if name in OF_CONVOLUTIONS and name not in also:
        cause = f"Darknet has no {name} for this kind of layer, and gives zeros instead"
        details = {"attribute": "activation", "value": name}
        graph.report(ShapeError(f"{cause}. Choose another activation.", "invalid-attribute", details=details))
    formula = ACTIVATIONS[name][1]
    return graph.add(formula, x) if isinstance(formula, ops.Op) else formula(graph, x)


@lowers("activation")
def activation(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    y = activate(graph, x, layer.text("activation"))
    return graph.add(ops.Identity(), x) if y is x else y


@lowers("sigmoid")
def sigmoid(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("sigmoid"), layer.input())


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ops.Identity(), layer.input())
