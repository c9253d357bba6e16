"""Activations."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.dialects.aten import activations, arithmetic
from netloupe.dialects.aten.lower.arguments import (
    integer,
    keeps_shape,
    required_parameter,
)
from netloupe.ops import Activation, Builder, Layer, Slot, Softmax, UnknownShapeError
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
