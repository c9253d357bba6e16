"""Activations: on their own, gated, and fused into another layer."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from netloupe.formats.onnx.lower.kept import add_or_keep, keep
from netloupe.formats.onnx.lower.operands import number_of, opset
from netloupe.ops import Activation, Builder, Clip, Flatten, Layer, PRelu, Reshape, Slot, Softmax, compose
from netloupe.ops.op import like
from netloupe.ops.pointwise import ActivationFunction
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

FUNCTIONS: Mapping[str, tuple[ActivationFunction, tuple[str, ...]]] = {
    "Celu": ("celu", ("alpha",)),
    "Elu": ("elu", ("alpha",)),
    "HardSigmoid": ("hard_sigmoid", ("alpha", "beta")),
    "LeakyRelu": ("leaky_relu", ("alpha",)),
    "Mish": ("mish", ()),
    "Relu": ("relu", ()),
    "Selu": ("selu", ("alpha", "gamma")),
    "Shrink": ("shrink", ("lambd", "bias")),
    "Sigmoid": ("sigmoid", ()),
    "Softplus": ("softplus", ()),
    "Softsign": ("softsign", ()),
    "Tanh": ("tanh", ()),
    "ThresholdedRelu": ("thresholded_relu", ("alpha",)),
}
"""For each operator, its activation function and the attributes that hold the function's parameters."""
_GELUS: Mapping[str | None, ActivationFunction] = {None: "gelu", "none": "gelu", "tanh": "gelu_tanh"}
_FIRST_SOFTMAX_ALONG_ONE_AXIS = 13


@lowers("activation", "leaky_relu")
def activation(layer: Layer, graph: Builder) -> Slot:
    if layer.op == "HardSwish":
        return graph.add(Activation("hard_swish", 1 / 6, 0.5), layer.input())
    if layer.op not in FUNCTIONS:
        return keep(layer, graph, like(layer.input().fact))[0]
    function, parameters = FUNCTIONS[layer.op]
    return graph.add(Activation(function, *map(layer.real, parameters)), layer.input())


def fused_activation(layer: Layer, graph: Builder, x: Slot, parameters: Sequence[float]) -> Slot:
    """Apply the activation that ONNX Runtime's FusedConv or FusedGemm names."""
    name = layer.text("activation", "")
    if name == "Clip" and len(parameters) == 2:
        return graph.add(Clip(*parameters), x)
    if name in FUNCTIONS and len(parameters) >= (count := len(FUNCTIONS[name][1])):
        return graph.add(Activation(FUNCTIONS[name][0], *parameters[:count]), x)
    if name:
        graph.inexact(f"its activation {name:.60} is not known, or lacks its parameters")
    return x


@lowers("gelu")
def gelu(layer: Layer, graph: Builder) -> Slot:
    """GELU and its variants. A second input is the multiplier in GeGLU, and a bias in the others."""
    x, other = layer.input(), layer.optional_input(1)
    function = "gelu_tanh" if layer.op.endswith("FastGelu") else layer.choice("approximate", _GELUS, "gelu")
    if other and layer.op == "GeGLU":
        return graph.binary("mul", graph.add(Activation(function), x), other)
    return graph.add(Activation(function), graph.binary("add", x, other) if other else x)


@lowers("swish")
def swish(layer: Layer, graph: Builder) -> Slot:
    """Swish or SwiGLU, whose second input multiplies the result."""
    y, factor = compose.swish(graph, layer.input(), layer.real("alpha", 1.0)), layer.optional_input(1)
    return graph.binary("mul", y, factor) if factor else y


def gated_swish(graph: Builder, gate: Slot, up: Slot, alpha: float, beta: float, limit: float) -> Slot:
    """SwiGLU as GPT-OSS has it: both halves are clipped, and the linear one is shifted by `beta`."""
    if limit != math.inf:
        gate, up = graph.add(Clip(high=limit), gate), graph.add(Clip(-limit, limit), up)
    return graph.binary("mul", compose.swish(graph, gate, alpha), compose.scaled(graph, up, 1, beta))


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    x, slope = layer.input(0), layer.optional_input(1)
    if slope is None:
        return keep(layer, graph, like(x.fact))[0]
    is_by_channel = opset(layer) < 7 and len(slope.shape or ()) == 1 and len(x.shape or ()) > 1
    return graph.add(PRelu(1 if is_by_channel else None), x, slope)


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Sequence[Slot]:
    def bound(name: str, index: int, unbounded: float) -> float | None:
        slot = layer.optional_input(index)
        return number_of(slot) if slot else layer.real(name) if layer.states(name) else unbounded

    low, high = bound("min", 1, -math.inf), bound("max", 2, math.inf)
    if low is None or high is None:
        return add_or_keep(layer, graph, Clip(), fits=False)
    return [graph.add(Clip(low, high), layer.input())]


@lowers("along_axis")
def softmax(layer: Layer, graph: Builder) -> Slot:
    return normalized_along_axis(layer, graph, layer.input(), opset(layer))


def normalized_along_axis(layer: Layer, graph: Builder, x: Slot, version: int) -> Slot:
    """Softmax, LogSoftmax or Hardmax. In early opsets, they work on `axis` and all later axes together."""

    def along(y: Slot, axis: int) -> Slot:
        op = Softmax(axis, log=layer.op == "LogSoftmax")
        if layer.op == "Hardmax":
            return keep(layer, graph, *op.infer(y.fact).outputs, inputs=[y], changes={"axis": axis})[0]
        return graph.add(op, y)

    axis, shape = layer.integer("axis", -1), x.shape
    if version >= _FIRST_SOFTMAX_ALONG_ONE_AXIS or axis == -1 or shape == ():
        return along(x, axis)
    if shape is None:
        return graph.unknown(x)
    if version < 11 and not -len(shape) <= axis < len(shape):
        return graph.opaque("its axis is outside its input", [x], like(x.fact))[0]
    axis = axis_index(axis, len(shape))
    longer = [each for each in range(axis, len(shape)) if shape[each] != 1]
    if len(longer) < 2:
        return along(x, longer[0] if longer else axis)
    return graph.named(graph.add(Reshape(shape), along(graph.add(Flatten(axis), x), axis)), x.fact.axes)
