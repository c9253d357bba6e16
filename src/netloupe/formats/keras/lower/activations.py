"""Activations: by name in a layer's settings, as layers, and as functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.lower.operands import (
    argument,
    as_tensor,
    first_of,
    major_version,
    nested,
    operand,
    port,
    take,
    weight,
    zeroes_masked_shares,
)
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import Activation, Builder, Clip, Identity, Layer, Op, PRelu, Reduce, Slot, Softmax, Unary, Where
from netloupe.ops.attributes import Attributes
from netloupe.ops.compose import cast, rectifier, reshape, scaled, split_evenly, swish, tanh_shrink
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

OPERATIONS: Mapping[str, Op] = {
    **{name: Activation(name) for name in ("relu", "sigmoid", "tanh", "softplus", "softsign", "mish", "log_sigmoid")},
    **dict.fromkeys(("swish", "silu"), Activation("swish")),
    **dict.fromkeys(("hard_swish", "hard_silu"), Activation("hard_swish", 1 / 6, 0.5)),
    **dict.fromkeys(("softmax", "softmax_v2"), Softmax(-1)),
    **dict.fromkeys(("log_softmax", "log_softmax_v2"), Softmax(-1, log=True)),
    "linear": Identity(),
    "relu6": Clip(0, 6),
    "leaky_relu": Activation("leaky_relu", 0.2),
    "elu": Activation("elu", 1.0),
    "celu": Activation("celu", 1.0),
    "selu": Activation("selu", 1.6732632423543772, 1.0507009873554805),
    "gelu": Activation("gelu"),
    "gelu_new": Activation("gelu_tanh"),
    "hard_sigmoid": Activation("hard_sigmoid", 1 / 6, 0.5),
    "hard_tanh": Clip(-1, 1),
    "hard_shrink": Activation("shrink", 0.5, 0.0),
    "soft_shrink": Activation("shrink", 0.5, 0.5),
    "exponential": Unary("exp"),
}
_OLD_HARD_SIGMOID = Activation("hard_sigmoid", 0.2, 0.5)


def _glu(graph: Builder, x: Slot, axis: int = -1) -> Slot:
    values, gates = split_evenly(graph, x, axis, 2)
    return graph.binary("mul", values, graph.add(Activation("sigmoid"), gates))


def _squareplus(graph: Builder, x: Slot, b: float = 4) -> Slot:
    root = graph.add(Unary("sqrt"), graph.binary("add", graph.add(Unary("square"), x), b))
    return scaled(graph, graph.binary("add", x, root), 0.5)


def _sparse_plus(graph: Builder, x: Slot) -> Slot:
    bend = scaled(graph, graph.add(Unary("square"), graph.binary("add", graph.add(Clip(low=-1), x), 1)), 0.25)
    return graph.add(Where(), graph.binary("less", x, 1), bend, x)


_FORMULAS: Mapping[str, Callable[[Builder, Slot], Slot]] = {
    "glu": _glu,
    "squareplus": _squareplus,
    "sparse_plus": _sparse_plus,
    "sparse_sigmoid": lambda graph, x: graph.add(Activation("hard_sigmoid", 0.5, 0.5), x),
    "tanh_shrink": tanh_shrink,
}


def operation_named(layer: Attributes, name: object) -> Op | None:
    """The operation for an activation's name. `layer` is the outermost layer, which records the Keras version."""
    if name == "hard_sigmoid" and major_version(layer) < 3:
        return _OLD_HARD_SIGMOID
    return OPERATIONS.get(name) if isinstance(name, str) else None


def activate(layer: Layer, graph: Builder, x: Slot, function: object = None) -> Slot:
    """Apply `function`, by default the layer's `activation`, which is either a name or a nested layer."""
    function = function or layer.raw("activation") or "linear"
    if op := operation_named(layer, function):
        return x if op == Identity() else graph.add(op, x)
    if isinstance(function, str) and function in _FORMULAS:
        return _FORMULAS[function](graph, x)
    if isinstance(function, dict) and function.get("class_name") in ("ReLU", "LeakyReLU", "ELU", "Softmax"):
        name, settings = nested("activation", function)
        return _softmax(graph, x, settings) if name == "Softmax" else _with_settings(graph, x, name, settings)
    name = str(function.get("class_name") if isinstance(function, dict) else function)
    return graph.opaque(
        f"what its activation {name:.60} computes is not known", [x], Fact(x.shape, x.dtype, x.fact.axes)
    )[0]


def _slope(settings: Attributes) -> float:
    return settings.real("alpha" if settings.states("alpha") else "negative_slope", 0.0)


def _with_settings(graph: Builder, x: Slot, name: str, settings: Attributes) -> Slot:
    if name == "ELU":
        return graph.add(Activation("elu", settings.real("alpha")), x)
    if name == "ThresholdedReLU":
        return graph.add(Activation("thresholded_relu", settings.real("theta")), x)
    slope, threshold, most = _slope(settings), settings.real("threshold", 0.0), settings.optional_real("max_value")
    if not threshold and (most is None or not slope):
        return graph.add(rectifier(slope) if most is None else Clip(0, most), x)
    above = graph.add(Activation("thresholded_relu", threshold), x)
    above = above if most is None else graph.add(Clip(0, most), above)
    below = graph.add(Clip(high=0), scaled(graph, x, 1, -threshold)) if slope else None
    return graph.binary("add", above, scaled(graph, below, slope)) if below else above


def _softmax(graph: Builder, x: Slot, settings: Attributes, log: bool = False) -> Slot:
    axes = settings.integers("axis") or tuple(range(x.rank))
    if len(axes) == 1:
        return graph.add(Softmax(axes[0], log), x)
    logarithms = graph.binary("sub", x, graph.add(Reduce("log_sum_exp", axes, keeps_axes=True), x))
    return logarithms if log else graph.add(Unary("exp"), logarithms)


@lowers("activation")
def activation(layer: Layer, graph: Builder) -> Slot:
    x = take(layer, graph)
    y = activate(layer, graph, x)
    return graph.add(Identity(), x) if y is x else y


@lowers("rectifier")
def rectifier_layer(layer: Layer, graph: Builder) -> Slot:
    return _with_settings(graph, take(layer, graph), layer.op, layer)


@lowers("rectifier_function")
def rectifier_function(layer: Layer, graph: Builder) -> Slot:
    return _with_settings(graph, operand(layer, graph), "ReLU", layer)


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    x, mask = take(layer, graph), port(layer, "mask")
    if mask is None:
        return _softmax(graph, x, layer)
    mask = cast(graph, mask, "bool")
    shares = _softmax(
        graph, graph.add(Where(), mask, x, graph.scalar(-3e4 if x.dtype == "float16" else -1e9, x.dtype)), layer
    )
    return (
        graph.binary("mul", shares, cast(graph, mask, x.dtype)) if zeroes_masked_shares(layer, graph, 3, 10) else shares
    )


def _per_element(layer: Layer, graph: Builder, x: Slot, label: str) -> Slot:
    """A weight with the shape of one sample, apart from `shared_axes`."""
    shared = {axis_index(axis, x.rank) for axis in layer.integers("shared_axes")}
    shape = tuple(1 if axis in shared else size for axis, size in enumerate(x.known_shape))
    return weight(layer, graph, label, shape[1:], x.dtype)


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    x = take(layer, graph, as_real=True)
    slope = _per_element(layer, graph, x, "alpha")
    long_axes = [axis for axis, size in enumerate(slope.known_shape, 1) if size != 1]
    if len(long_axes) == 1 and (count := element_count(slope.shape)):
        return graph.add(PRelu(-1 if long_axes[0] == x.rank - 1 else long_axes[0]), x, reshape(graph, slope, (count,)))
    return graph.add(PRelu(), x, slope)


@lowers("s_relu")
def s_relu(layer: Layer, graph: Builder) -> Slot:
    """SReLU, whose right threshold is stored as its distance from the left one."""
    x = take(layer, graph, as_real=True)
    left, left_slope, span, right_slope = (_per_element(layer, graph, x, each.name) for each in layer.operator.weights)
    right = graph.binary("add", left, graph.add(Unary("abs"), span))
    middle = graph.binary("min", graph.binary("max", x, left), right)
    below = graph.binary("mul", graph.add(Clip(high=0), graph.binary("sub", x, left)), left_slope)
    above = graph.binary("mul", graph.add(Activation("relu"), graph.binary("sub", x, right)), right_slope)
    return graph.binary("add", graph.binary("add", middle, below), above)


@lowers("parametric_softplus")
def parametric_softplus(layer: Layer, graph: Builder) -> Slot:
    x = take(layer, graph, as_real=True)
    alpha, beta = (_per_element(layer, graph, x, label) for label in ("alpha", "beta"))
    return graph.binary("mul", graph.add(Activation("softplus"), graph.binary("mul", x, beta)), alpha)


@lowers("activation_function")
def activation_function(layer: Layer, graph: Builder) -> Slot:
    x, name = operand(layer, graph), OperatorExtra.of(layer.operator).function
    if name in ("softmax", "log_softmax"):
        return _softmax(graph, x, layer, log=name == "log_softmax")
    if name == "leaky_relu":
        return graph.add(Activation("leaky_relu", layer.real(first_of(layer, "negative_slope", "alpha"))), x)
    if name == "gelu":
        return graph.add(Activation("gelu_tanh" if layer.flag("approximate") else "gelu"), x)
    if name in ("elu", "celu"):
        return graph.add(Activation("elu" if name == "elu" else "celu", layer.real("alpha", 1.0)), x)
    if name in ("soft_shrink", "hard_shrink"):
        width = layer.real("threshold")
        return graph.add(Activation("shrink", width, width * (name == "soft_shrink")), x)
    if name == "threshold":
        names = ("threshold", "default_value") if layer.states("threshold") else ("threshold_value", "value")
        threshold, otherwise = map(layer.real, names)
        return graph.add(Where(), graph.binary("greater", x, threshold), x, graph.scalar(otherwise, x.dtype))
    if name == "swish":
        return swish(graph, x, layer.real("beta", 1.0))
    if name == "glu":
        return _glu(graph, x, layer.integer("axis"))
    if name == "squareplus":
        return _squareplus(graph, x, layer.real("b"))
    return activate(layer, graph, x, name)


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    names = first_of(layer, "x_min", "clip_value_min"), first_of(layer, "x_max", "clip_value_max")
    if all(isinstance(layer.raw(name), int | float | None) for name in names) and layer.input_count == 1:
        return graph.add(Clip(layer.real(names[0], -math.inf), layer.real(names[1], math.inf)), x)
    low, high = (as_tensor(graph, argument(layer, name), x.dtype) for name in names)
    return graph.binary("min", graph.binary("max", x, low), high)
