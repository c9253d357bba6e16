"""Activations, as layers of their own and fused into others."""

from __future__ import annotations

import math

from netloupe import ops
from netloupe.formats.ncnn.lower.operands import float_input, keeps_shape
from netloupe.ops import Activation, Builder, Layer, Slot, UnknownShapeError
from netloupe.ops.compose import binary_step, rectifier
from netloupe.ops.pointwise import ActivationFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_PLAIN: dict[str, ActivationFunction] = {name: name for name in ("sigmoid", "tanh", "mish", "swish", "softplus")}
_LARGEST_FLOAT = 3.4e38


def _clip(low: float, high: float) -> ops.Clip:
    return ops.Clip(low if low > -_LARGEST_FLOAT else -math.inf, high if high < _LARGEST_FLOAT else math.inf)


def _hard_gate(graph: Builder, function: ActivationFunction, alpha: float, beta: float) -> Activation:
    if alpha <= 0:  # the runtime's bounds are then the wrong way round
        graph.inexact("its slope is not above 0")
    return Activation(function, alpha, beta)


def fused_activation(layer: Layer, graph: Builder, x: Slot) -> Slot:
    op: ops.Op
    match layer.integer("activation_type", 0), layer.reals("activation_params"):
        case 0, _:
            return x
        case 1, _:
            op = Activation("relu")
        case 2, (slope, *_):
            op = rectifier(slope)
        case 3, (low, high, *_):
            op = _clip(low, high)
        case 4, _:
            op = Activation("sigmoid")
        case 5, _:
            op = Activation("mish")
        case 6, (alpha, beta, *_):
            op = _hard_gate(graph, "hard_swish", alpha, beta)
        case code, _:
            graph.inexact(f"its activation_type {code} is not known, or lacks its activation_params")
            return x
    return graph.add(op, x)


@lowers("activation")
@keeps_shape
def activation(layer: Layer, graph: Builder) -> Slot:
    if layer.kind not in _PLAIN:
        raise UnknownShapeError("what it computes is not known")
    return graph.add(Activation(_PLAIN[layer.kind]), float_input(layer, graph))


@lowers("relu")
@keeps_shape
def relu(layer: Layer, graph: Builder) -> Slot:
    slope, x = layer.real("slope"), layer.input()
    return graph.add(rectifier(slope), x if x.dtype == "int8" and not slope else float_input(layer, graph))


@lowers("elu")
@keeps_shape
def elu(layer: Layer, graph: Builder) -> Slot:
    function: ActivationFunction = "celu" if layer.kind == "celu" else "elu"
    alpha = layer.real("alpha")
    if function == "celu" and alpha <= 0:
        graph.inexact("its alpha is not above 0")
    return graph.add(Activation(function, alpha), float_input(layer, graph))


@lowers("selu")
@keeps_shape
def selu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("selu", layer.real("alpha"), layer.real("lambda")), float_input(layer, graph))


@lowers("hard_gate")
@keeps_shape
def hard_gate(layer: Layer, graph: Builder) -> Slot:
    function: ActivationFunction = "hard_swish" if layer.kind == "hard_swish" else "hard_sigmoid"
    return graph.add(_hard_gate(graph, function, layer.real("alpha"), layer.real("beta")), float_input(layer, graph))


@lowers("gelu")
@keeps_shape
def gelu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("gelu_tanh" if layer.flag("fast_gelu") else "gelu"), float_input(layer, graph))


@lowers("shrink")
@keeps_shape
def shrink(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("shrink", layer.real("lambd"), layer.real("bias")), float_input(layer, graph))


@lowers("clip")
@keeps_shape
def clip(layer: Layer, graph: Builder) -> Slot:
    return graph.add(_clip(layer.real("min"), layer.real("max")), float_input(layer, graph))


@lowers("threshold")
@keeps_shape
def threshold(layer: Layer, graph: Builder) -> Slot:
    return binary_step(graph, float_input(layer, graph), layer.real("threshold"))
