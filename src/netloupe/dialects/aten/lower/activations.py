"""Activations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten import activations, arithmetic
from netloupe.dialects.aten.lower.arguments import (
    integer,
    keeps_shape,
    required_operand,
    required_parameter,
    stated_dtype,
)
from netloupe.dialects.aten.lower.results import with_training_results
from netloupe.dialects.aten.lower.settings import real
from netloupe.model import Fact
from netloupe.ops import Activation, Builder, Clip, Layer, PRelu, Slot, UnknownShapeError
from netloupe.ops.compose import cast, tanh_shrink
from netloupe.ops.op import like
from netloupe.ops.pointwise import ActivationFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_WITH_ALPHA: Mapping[str, tuple[ActivationFunction, str, float]] = {
    "leakyrelu": ("leaky_relu", "negative_slope", 0.01),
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
    name, x = layer.op.removeprefix("nn.").replace("_", "").lower(), layer.input()
    if name in activations.WITHOUT_SETTINGS:
        x = cast(graph, x, arithmetic.floating(x.dtype)) if name in ("sigmoid", "tanh") else x
        return graph.add(activations.WITHOUT_SETTINGS[name], x)
    if name in _WITH_ALPHA:
        function, setting, default = _WITH_ALPHA[name]
        return graph.add(Activation(function, real(layer, graph, setting, default)), x)
    match name:
        case "gelu":
            return graph.add(layer.choice("approximate", _GELUS), x)
        case "elu":
            factors = (real(layer, graph, each, 1) for each in ("alpha", "scale", "input_scale"))
            return activations.elu(graph, x, *factors)
        case "hardtanh":
            bounds = real(layer, graph, "min_val", -1), real(layer, graph, "max_val", 1)
            return graph.add(Clip(*bounds), x)
        case "softplus":
            threshold = real(layer, graph, "threshold", activations.USUAL_SOFTPLUS_THRESHOLD)
            return activations.softplus(graph, x, real(layer, graph, "beta", 1), threshold)
        case "softshrink" | "hardshrink":
            return activations.shrink(graph, x, real(layer, graph, "lambd", 0.5), is_hard="hard" in layer.alias.lower())
        case "tanhshrink":
            return tanh_shrink(graph, x)
        case "threshold":
            return activations.threshold(graph, x, real(layer, graph, "threshold"), real(layer, graph, "value"))
        case "prelu":
            return activations.prelu(graph, x, required_parameter(layer, "weight", 1))
    raise UnknownShapeError("its function is not known")


@lowers("broadcast_prelu")
def broadcast_prelu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(PRelu(), layer.input(), layer.input(1))


@lowers("log_sigmoid_forward")
def log_sigmoid_forward(layer: Layer, graph: Builder) -> Sequence[Slot]:
    result = graph.add(Activation("log_sigmoid"), layer.input())
    return with_training_results(layer, graph, [result], Fact(dtype=result.dtype))


@lowers("random_relu")
def random_relu(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if layer.flag("training"):
        graph.inexact("it draws random numbers")
    slope = (real(layer, graph, "lower") + real(layer, graph, "upper")) / 2
    result = graph.add(Activation("leaky_relu", slope), layer.input())
    return with_training_results(layer, graph, [result], like(result.fact))


@lowers("add_relu")
def add_relu(layer: Layer, graph: Builder) -> Slot:
    other, alpha = required_operand(layer, "other"), required_operand(layer, "alpha")
    other = other if alpha == 1 else arithmetic.binary(graph, "mul", other, alpha)
    return graph.add(Activation("relu"), arithmetic.binary(graph, "add", layer.input(), other))


@lowers("softmax", "safe_softmax")
@keeps_shape
def softmax(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(), -3 if layer.alias == "nn.Softmax2d" else integer(layer, graph, "dim")
    x = cast(graph, x, "float32" if layer.flag("half_to_float") else stated_dtype(layer, None))
    if layer.operator.rule == "safe_softmax":
        return activations.safe_softmax(graph, x, axis)
    return activations.softmax(graph, x, axis, log=layer.kind == "log_softmax")


@lowers("glu")
def glu(layer: Layer, graph: Builder) -> Slot:
    return activations.glu(graph, layer.input(), integer(layer, graph, "dim", -1))
