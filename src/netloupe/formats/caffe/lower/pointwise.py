"""Element-wise layers, and layers that only pass a value on or discard it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.caffe.lower.phase import Phase, PhasedLowering, refuse_training
from netloupe.formats.caffe.lower.settings import real, reals, with_shape
from netloupe.model import Details, Fact
from netloupe.model.shape import conflicts
from netloupe.ops import Activation, Binary, Builder, Clip, Identity, Layer, ShapeError, Slot, Unary, compose
from netloupe.ops.compose import align, binary_step, rectifier, scaled
from netloupe.ops.op import like
from netloupe.ops.pointwise import ActivationFunction, BinaryFunction
from netloupe.ops.shapes import equal_shapes
from netloupe.rules import Lowerings

lowers = Lowerings()

_ACTIVATIONS: dict[str, ActivationFunction] = {"sigmoid": "sigmoid", "tanh": "tanh", "softplus": "softplus"}
_OPERATIONS: dict[str | None, BinaryFunction] = {"SUM": "add", "PROD": "mul", "MAX": "max", None: "add"}


def rectify(layer: Layer, graph: Builder, x: Slot) -> Slot:
    return graph.add(rectifier(real(layer, graph, "negative_slope")), x)


@lowers("elementwise")
def elementwise(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """The shape-only rule for users' catalogues: each top has the first bottom's shape."""
    x = layer.input()
    return graph.opaque("what it computes is not known", [x], *[like(x.fact)] * layer.output_count)


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return [graph.add(Identity(), layer.input())] * layer.output_count


@lowers("sink")
def sink(layer: Layer, graph: Builder) -> Sequence[Slot]:
    for index in range(layer.input_count):
        layer.input(index)
    return []


def dropout(phase: Phase, layer: Layer, graph: Builder) -> Slot:
    """Dropout. Faster R-CNN's can scale the values in the TEST phase, instead of in training."""
    ratio = real(layer, graph, "dropout_ratio")
    if ratio and phase.is_training(layer):
        refuse_training(graph, "drops values at random")
    if layer.flag("scale_train", True):
        return graph.add(Identity(), layer.input())
    return graph.binary("mul", layer.input(), 1 - ratio)


BY_PHASE: dict[str, PhasedLowering] = {"dropout": dropout}


@lowers("relu")
def relu(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return [rectify(layer, graph, layer.input())] * layer.output_count


@lowers("relu6")
def relu6(layer: Layer, graph: Builder) -> Slot:
    if real(layer, graph, "negative_slope"):
        return graph.add(Clip(high=6.0), rectify(layer, graph, layer.input()))
    return graph.add(Clip(0.0, 6.0), layer.input())


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Sequence[Slot]:
    low, high = real(layer, graph, "min", -math.inf), real(layer, graph, "max", math.inf)
    if low > high or not (layer.states("min") and layer.states("max")):
        graph.inexact("it needs a min, and a max that is not below it")
    return [graph.add(Clip(low, high), layer.input())] * layer.output_count


@lowers(*_ACTIVATIONS)
def activation(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation(_ACTIVATIONS[layer.operator.rule]), layer.input())


@lowers("elu")
def elu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("elu", real(layer, graph, "alpha", 1)), layer.input())


@lowers("swish")
def swish(layer: Layer, graph: Builder) -> Slot:
    return compose.swish(graph, layer.input(), real(layer, graph, "beta", 1))


@lowers("threshold")
def threshold(layer: Layer, graph: Builder) -> Slot:
    return binary_step(graph, layer.input(), real(layer, graph, "threshold"))


@lowers("abs")
def absolute(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unary("abs"), layer.input())


def _scaled_and_shifted(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, layer.input(), real(layer, graph, "scale", 1), real(layer, graph, "shift"))


def _log_of_base(layer: Layer, graph: Builder) -> float:
    """The natural logarithm of the layer's base. A base of -1 stands for e."""
    base = real(layer, graph, "base", -1)
    if base > 0 and base != 1 and math.isfinite(base):
        return math.log(base)
    if base != -1:
        graph.inexact(f"it can't have a base of {base:g}")
    return 1.0


@lowers("power")
def power(layer: Layer, graph: Builder) -> Slot:
    x, exponent = _scaled_and_shifted(layer, graph), real(layer, graph, "power", 1)
    if exponent != 1:
        return graph.binary("pow", x, exponent)
    return x if graph.steps else graph.add(Identity(), x)


@lowers("exp")
def exp(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unary("exp"), scaled(graph, _scaled_and_shifted(layer, graph), _log_of_base(layer, graph)))


@lowers("log")
def log(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, graph.add(Unary("log"), _scaled_and_shifted(layer, graph)), 1 / _log_of_base(layer, graph))


@lowers("eltwise")
def eltwise(layer: Layer, graph: Builder) -> Slot:
    """Eltwise. Only a sum has coefficients."""
    terms, function = layer.inputs(), layer.choice("operation", _OPERATIONS, "add")
    coefficients = reals(layer, graph, "coeff")
    if len(coefficients) not in (0, len(terms)):
        details: Details = {"attribute": "coeff", "value": len(coefficients), "expected": len(terms), "unit": "values"}
        graph.report(
            ShapeError(f"has {len(coefficients)} coeff for {len(terms)} bottoms", "invalid-attribute", details=details)
        )
    elif len(terms) == 1:
        message = "stock Caffe needs two bottoms or more. Is it written for a fork?"
        graph.report(ShapeError(message, "port-count", "warning"))
    elif coefficients and function == "mul":
        graph.inexact("Caffe refuses a coeff in a product")
    elif coefficients == (1, -1) and function == "add":
        function = "sub"
    elif coefficients and function == "add":
        terms = [scaled(graph, x, coefficient) for x, coefficient in zip(terms, coefficients, strict=True)]
    return graph.add(Binary(function, broadcasts=False), *terms)


@lowers("axpy")
def axpy(layer: Layer, graph: Builder) -> Slot:
    """scale × x + y, with one scale for each sample and channel."""
    scale, x, y = layer.input(0), layer.input(1), layer.input(2)
    shape = equal_shapes([x.shape, y.shape])
    if not shape or not scale.shape or conflicts(scale.shape, (*shape[:2], *[1] * (min(scale.rank, len(shape)) - 2))):
        result = graph.opaque("its scale is not known to fit its input", [scale, x, y], Fact(shape, x.dtype))[0]
    else:
        result = graph.binary("add", graph.binary("mul", align(graph, scale, len(shape), 0), x), y)
    return graph.named(with_shape(result, shape), "nchw")
