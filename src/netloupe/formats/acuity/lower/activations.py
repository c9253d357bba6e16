"""Layers that apply one function to each element of one input."""

from __future__ import annotations

import math

from netloupe.formats.acuity.lower.common import NOT_KNOWN, as_stated_type
from netloupe.formats.acuity.lower.parameters import numbers
from netloupe.model import Fact
from netloupe.ops import Activation, Builder, ChannelAffine, Clip, Identity, Layer, Slot, Unary, Where, compose
from netloupe.ops.compose import UNARY_FUNCTIONS, cast, filled, rectifier, scaled
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()

_WITHOUT_PARAMETERS = {
    "relu": Activation("relu"),
    "sigmoid": Activation("sigmoid"),
    "softplus": Activation("softplus"),
    "softsign": Activation("softsign"),
    "mish": Activation("mish"),
    "hard_swish": Activation("hard_swish", 1 / 6, 0.5),
}


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> list[Slot]:
    """An identity. This includes layers that only mark a change of encoding, or act only in training."""
    layer.ignore("l1", "l2", "rate", "seed", "ratio", "scale_train")
    return [graph.add(Identity(), layer.input())] * layer.output_count


@lowers("dropout")
def dropout(layer: Layer, graph: Builder) -> Slot:
    """Dropout. Unless training scaled up the kept values, inference scales all values down."""
    kept = 1 - layer.real("ratio")
    return graph.add(Identity(), layer.input()) if layer.flag("scale_train") else scaled(graph, layer.input(), kept)


@lowers("function")
def function(layer: Layer, graph: Builder) -> Slot:
    """Apply the function that the layer's kind names."""
    if layer.kind in UNARY_FUNCTIONS:
        return graph.add(Unary(UNARY_FUNCTIONS[layer.kind]), layer.input())
    if layer.kind in _WITHOUT_PARAMETERS:
        return graph.add(_WITHOUT_PARAMETERS[layer.kind], layer.input())
    return graph.opaque(NOT_KNOWN, [layer.input()], like(layer.input().fact))[0]


@lowers("leaky_relu")
def leaky_relu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("leaky_relu", layer.real("leaky_ratio", 0.0)), layer.input())


@lowers("elu")
def elu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("celu" if layer.kind == "celu" else "elu", layer.real("alpha")), layer.input())


@lowers("selu")
def selu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("selu", layer.real("alpha"), layer.real("gamma")), layer.input())


@lowers("gelu")
def gelu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("gelu_tanh" if layer.flag("approximate") else "gelu"), layer.input())


@lowers("hard_sigmoid")
def hard_sigmoid(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("hard_sigmoid", layer.real("alpha"), layer.real("beta")), layer.input())


@lowers("swish")
def swish(layer: Layer, graph: Builder) -> Slot:
    return compose.swish(graph, layer.input(), layer.real("beta"))


@lowers("tanh")
def tanh(layer: Layer, graph: Builder) -> Slot:
    x = scaled(graph, layer.input(), layer.real("hyperbolic_tan_scale_b"))
    return scaled(graph, graph.add(Activation("tanh"), x), layer.real("hyperbolic_tan_scale_a"))


@lowers("logit")
def logit(layer: Layer, graph: Builder) -> Slot:
    x, floor = graph.add(Clip(0, 1), layer.input()), Clip(layer.real("eps"))
    odds = graph.binary("div", graph.add(floor, x), graph.add(floor, graph.binary("sub", 1, x)))
    return graph.add(Unary("log"), odds)


@lowers("clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    low, high = layer.real("relu_clamp_bottom", -math.inf), layer.real("relu_clamp_top", math.inf)
    return graph.add(Activation("relu") if (low, high) == (0, math.inf) else Clip(low, high), layer.input())


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Slot:
    low, high = layer.real("clip_value_min", -math.inf), layer.real("clip_value_max", math.inf)
    return graph.add(Clip(low, high), layer.input())


@lowers("bounded_relu")
def bounded_relu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Clip(0, layer.real("alpha")), layer.input())


@lowers("at_most")
def at_most(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Clip(high=layer.real("clip")), layer.input())


@lowers("keras_relu")
def keras_relu(layer: Layer, graph: Builder) -> Slot:
    x, slope, threshold = layer.input(), layer.real("alpha"), layer.real("threshold")
    top = layer.real("max_value")
    if threshold < 0:
        graph.inexact("the effect of a negative threshold is not known")
    if threshold:
        below = graph.binary("mul", graph.binary("sub", x, threshold), slope)
        x = graph.add(Where(), graph.binary("greater", x, threshold), x, below)
    else:
        x = graph.add(rectifier(slope), x)
    if top < 0 or (slope < 0 and top < math.inf):
        graph.inexact("how its max_value limits a negative slope or result is not known")
    return x if top == math.inf else graph.add(Clip(high=top), x)


@lowers("linear")
def linear(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, layer.input(), layer.real("alpha"), layer.real("beta"))


@lowers("scale_input")
def scale_input(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, layer.input(), layer.real("scale"))


@lowers("input_to_range")
def input_to_range(layer: Layer, graph: Builder) -> Slot:
    low = layer.real("min_value")
    return graph.binary("div", graph.binary("sub", layer.input(), low), layer.real("max_value") - low)


@lowers("subtract_mean")
def subtract_mean(layer: Layer, graph: Builder) -> Slot:
    x, means = layer.input(), numbers(layer, "mean")
    if not x.shape or len(means) not in (1, x.shape[-1]):
        return graph.opaque("it has no mean for each channel", [x], like(x.fact))[0]
    return graph.add(ChannelAffine(-1), x, None, graph.constant((-mean for mean in means), x.dtype))


@lowers("zeros_like")
def zeros_like(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return filled(graph, x.known_shape, 0, x.dtype)


@lowers("cast")
def cast_to_type(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("in_data_type")
    return as_stated_type(layer, graph, layer.input(), "out_data_type")


@lowers("to_float")
def to_float(layer: Layer, graph: Builder) -> Slot:
    """A cast to float32. The input is already dequantised before any layer sees it."""
    x = layer.input()
    if x.dtype != "float32":
        graph.inexact("the encoding of its input is not known")
    return cast(graph, graph.add(Identity(), x), "float32")


@lowers("bucketize")
def bucketize(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return as_stated_type(layer, graph, graph.opaque(NOT_KNOWN, [x], Fact(x.shape, x.dtype))[0], "out_type")
