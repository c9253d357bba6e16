"""Activations, comparisons and other operators that work element by element."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.dialects.aten import activations, arithmetic
from netloupe.dialects.aten.lower.arguments import (
    DTYPES,
    integer,
    keeps_shape,
    operand,
    required_operand,
    required_parameter,
)
from netloupe.ops import Activation, Builder, Cast, Identity, Layer, Slot, Softmax, UnknownShapeError
from netloupe.ops.compose import cast, tanh_shrink
from netloupe.ops.pointwise import ActivationFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_WITH_ALPHA: Mapping[str, tuple[ActivationFunction, str, float]] = {
    "leakyrelu": ("leaky_relu", "negative_slope", 0.01),
    "elu": ("elu", "alpha", 1.0),
    "celu": ("celu", "alpha", 1.0),
}
_GELUS: Mapping[str | None, Activation] = {
    None: Activation("gelu"),
    "none": Activation("gelu"),
    "tanh": Activation("gelu_tanh"),
}


@lowers("activation")
@keeps_shape
def activation(layer: Layer, graph: Builder) -> Slot:
    name, x = layer.op.removeprefix("nn.").lower(), layer.input()
    if name in activations.WITHOUT_SETTINGS:
        x = cast(graph, x, arithmetic.floating(x.dtype)) if name in ("sigmoid", "tanh") else x
        return graph.add(activations.WITHOUT_SETTINGS[name], x)
    if name in _WITH_ALPHA:
        function, setting, default = _WITH_ALPHA[name]
        return graph.add(Activation(function, layer.real(setting, default)), x)
    match name:
        case "gelu":
            return graph.add(layer.choice("approximate", _GELUS), x)
        case "hardtanh":
            return arithmetic.clamp(graph, x, layer.real("min_val", -1), layer.real("max_val", 1))
        case "softplus":
            threshold = layer.real("threshold", activations.USUAL_SOFTPLUS_THRESHOLD)
            return activations.softplus(graph, x, layer.real("beta", 1), threshold)
        case "softshrink":
            return activations.shrink(graph, x, layer.real("lambd", 0.5), is_hard="hard" in layer.alias.lower())
        case "tanhshrink":
            return tanh_shrink(graph, x)
        case "threshold":
            return activations.threshold(graph, x, layer.real("threshold"), layer.real("value"))
        case "prelu":
            return activations.prelu(graph, x, required_parameter(layer, "weight", 1))
    raise UnknownShapeError("its function is not known")


@lowers("softmax")
@keeps_shape
def softmax(layer: Layer, graph: Builder) -> Slot:
    axis = -3 if layer.alias == "nn.Softmax2d" else integer(layer, graph, "dim")
    return graph.add(Softmax(axis, log=layer.kind == "log_softmax"), layer.input())


@lowers("glu")
def glu(layer: Layer, graph: Builder) -> Slot:
    return activations.glu(graph, layer.input(), integer(layer, graph, "dim", -1))


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    if layer.kind == "dropout":
        layer.ignore("p")
        if layer.flag("training"):
            graph.inexact("it draws random numbers")
    return graph.add(Identity(), layer.input())


@lowers("cast")
@keeps_shape
def to(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if layer.alias == "Tensor.type_as":
        dtype = layer.input(1).dtype
    else:
        dtype = layer.choice("dtype", DTYPES) if layer.states("dtype") else x.dtype
    if dtype is None:
        raise UnknownShapeError("the type of its result is not known")
    return graph.add(Cast(dtype), x)


@lowers("clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    return arithmetic.clamp(graph, layer.input(), operand(layer, "min"), operand(layer, "max"))


@lowers("comparison")
def comparison(layer: Layer, graph: Builder) -> Slot:
    name = layer.op.removeprefix("torch.")
    name = name if name in arithmetic.COMPARISONS else "eq"  # for a user's entry that borrows the rule
    return arithmetic.binary(graph, name, layer.input(), required_operand(layer, "other", 1))


@lowers("where")
def where(layer: Layer, graph: Builder) -> Slot:
    chosen, other = required_operand(layer, "input", 1), required_operand(layer, "other", layer.input_count - 1)
    return arithmetic.where(graph, layer.input(), chosen, other)


@lowers("masked_fill")
@keeps_shape
def masked_fill(layer: Layer, graph: Builder) -> Slot:
    return arithmetic.masked_fill(graph, layer.input(), layer.input(1), required_operand(layer, "value", 2))
