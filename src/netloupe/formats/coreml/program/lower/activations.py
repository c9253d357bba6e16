"""Activation functions."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.coreml.program.lower.operands import weight
from netloupe.model.dtypes import as_float32
from netloupe.ops import Activation, Builder, Clip, Layer, PRelu, Slot, Softmax
from netloupe.ops.compose import align, rectifier, scaled, swish
from netloupe.ops.pointwise import ActivationFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_PLAIN: Mapping[str, ActivationFunction] = {
    name: name for name in ("relu", "sigmoid", "softplus", "softsign", "swish", "tanh")
}


@lowers("activation")
def activation(layer: Layer, graph: Builder) -> Slot:
    if layer.kind not in _PLAIN:
        return graph.opaque("its function is not known", [layer.input()], layer.input().fact)[0]
    return graph.add(Activation(_PLAIN[layer.kind]), layer.input())


@lowers("relu6")
def relu6(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Clip(0, 6), layer.input())


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Clip(layer.real("alpha"), layer.real("beta")), layer.input())


@lowers("threshold")
def threshold(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Clip(layer.real("alpha")), layer.input())


@lowers("leaky_relu")
def leaky_relu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(rectifier(layer.real("alpha")), layer.input())


@lowers("clamped_relu")
def clamped_relu(layer: Layer, graph: Builder) -> Slot:
    slope, bound = layer.real("alpha"), layer.real("beta")
    if bound < 0:
        graph.inexact("Apple's definition and its converter disagree about a negative beta")
    if slope == 0:
        return graph.add(Clip(0, bound), layer.input())
    return graph.add(Clip(high=bound), graph.add(rectifier(slope), layer.input()))


@lowers("thresholded_relu")
def thresholded_relu(layer: Layer, graph: Builder) -> Slot:
    """Thresholded ReLU. MIL keeps the threshold itself and `Activation` does not, so we use the next float32 below."""
    alpha = layer.real("alpha")
    below = as_float32(alpha - abs(alpha) * 2.0**-24 * 1.25)
    return graph.add(Activation("thresholded_relu", below) if alpha else Activation("relu"), layer.input())


@lowers("elu")
def elu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("elu", layer.real("alpha")), layer.input())


@lowers("gelu")
def gelu(layer: Layer, graph: Builder) -> Slot:
    mode = layer.choice("mode", {"EXACT": "exact", "TANH_APPROXIMATION": "tanh", "SIGMOID_APPROXIMATION": ""}, "exact")
    if not mode:
        return swish(graph, layer.input(), 1.702)
    return graph.add(Activation("gelu" if mode == "exact" else "gelu_tanh"), layer.input())


@lowers("sigmoid_hard")
def sigmoid_hard(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("hard_sigmoid", layer.real("alpha"), layer.real("beta")), layer.input())


@lowers("linear_activation")
def linear_activation(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, layer.input(), layer.real("alpha"), layer.real("beta"))


@lowers("scaled_tanh")
def scaled_tanh(layer: Layer, graph: Builder) -> Slot:
    squashed = graph.add(Activation("tanh"), scaled(graph, layer.input(), layer.real("beta")))
    return scaled(graph, squashed, layer.real("alpha"))


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(PRelu(1), x, weight(layer, graph, "alpha", x))


@lowers("softplus_parametric")
def softplus_parametric(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    outer, inner = (align(graph, weight(layer, graph, name, x), x.rank, 1) for name in ("alpha", "beta"))
    return graph.binary("mul", graph.add(Activation("softplus"), graph.binary("mul", x, inner)), outer)


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Softmax(layer.integer("axis")), layer.input())
