"""Activation functions."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.coreml.network.lower.operands import CHANNELS, data, weight
from netloupe.model.shape import element_count
from netloupe.ops import Activation, Builder, ChannelAffine, Clip, Identity, Layer, PRelu, Slot
from netloupe.ops.compose import rectifier, scaled, swish
from netloupe.ops.pointwise import ActivationFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

FUNCTIONS: Mapping[str, ActivationFunction] = {
    "ReLU": "relu",
    "LeakyReLU": "leaky_relu",
    "ThresholdedReLU": "thresholded_relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "SigmoidHard": "hard_sigmoid",
    "ELU": "elu",
    "Softsign": "softsign",
    "Softplus": "softplus",
}


@lowers(*FUNCTIONS)
def activation(layer: Layer, graph: Builder) -> Slot:
    op = Activation(FUNCTIONS[layer.operator.rule], layer.real("alpha", 0), layer.real("beta", 0))
    return graph.add(op, data(layer, graph))


@lowers("LinearActivation")
def linear(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    result = scaled(graph, x, layer.real("alpha"), layer.real("beta"))
    return graph.add(Identity(), x) if result is x else result


@lowers("ScaledTanh")
def scaled_tanh(layer: Layer, graph: Builder) -> Slot:
    squashed = graph.add(Activation("tanh"), scaled(graph, data(layer, graph), layer.real("beta")))
    return scaled(graph, squashed, layer.real("alpha"))


@lowers("PReLU")
def prelu(layer: Layer, graph: Builder) -> Slot:
    slope = weight(layer, "alpha")
    return graph.add(PRelu(None if element_count(slope.shape) == 1 else CHANNELS), data(layer, graph), slope)


@lowers("ParametricSoftplus")
def parametric_softplus(layer: Layer, graph: Builder) -> Slot:
    x = graph.add(ChannelAffine(CHANNELS), data(layer, graph), weight(layer, "beta"))
    return graph.add(ChannelAffine(CHANNELS), graph.add(Activation("softplus"), x), weight(layer, "alpha"))


@lowers("GELU")
def gelu(layer: Layer, graph: Builder) -> Slot:
    x, mode = data(layer, graph), layer.choice("mode", {0: "exact", 1: "tanh", 2: "sigmoid"}, "exact")
    if mode == "sigmoid":
        return swish(graph, x, 1.702)
    return graph.add(Activation("gelu" if mode == "exact" else "gelu_tanh"), x)


@lowers("ClampedReLU")
def clamped_relu(layer: Layer, graph: Builder) -> Slot:
    x, slope, cap = data(layer, graph), layer.real("alpha"), layer.real("beta")
    if not slope and cap >= 0:
        return graph.add(Clip(0, cap), x)
    return graph.add(Clip(high=cap), graph.add(rectifier(slope), x))


@lowers("Clip")
def clip(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Clip(layer.real("minVal"), layer.real("maxVal")), data(layer, graph))
