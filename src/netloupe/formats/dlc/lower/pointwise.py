"""Activations, arithmetic and changes of element type."""

from __future__ import annotations

import math

from netloupe.formats.dlc.lower.common import is_quantized, keeps_shape, operand, stated_real, stored_shapes
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    Activation,
    Binary,
    Builder,
    Clip,
    Identity,
    Layer,
    PRelu,
    Slot,
    Unary,
    UnknownShapeError,
    Where,
)
from netloupe.ops.compose import BINARY_FUNCTIONS, UNARY_FUNCTIONS, cast, scaled, softplus
from netloupe.rules import Lowerings

lowers = Lowerings()

_PLAIN_ACTIVATIONS = {
    "relu": Activation("relu"),
    "sigmoid": Activation("sigmoid"),
    "tanh": Activation("tanh"),
    "gelu": Activation("gelu"),
    "hard_swish": Activation("hard_swish", 1 / 6, 0.5),
}
_UNKNOWN_FUNCTION = "the function that it applies is not known"
_SOFTPLUS_IS_LINEAR = 17
"""Above this, softplus(x) equals x in float32."""


def _softplus(layer: Layer, graph: Builder, x: Slot) -> Slot:
    beta, threshold = layer.real("beta", 1), layer.real("threshold", math.inf)
    if threshold < _SOFTPLUS_IS_LINEAR:
        graph.inexact("the effect of its threshold is not known")
    return softplus(graph, x, beta)


def _neuron_v3(layer: Layer, graph: Builder, x: Slot) -> Slot:
    low, high = layer.real("min_clamp", 0), layer.real("max_clamp", 0)
    # Converters write 1 for a sigmoid, and 0 or 1 where `a` has no meaning.
    if layer.states("a") and layer.real("a") not in ((1,) if layer.kind == "sigmoid" else (0, 1)):
        graph.inexact("the effect of its attribute a is not known")
    if layer.kind not in ("clip", *_PLAIN_ACTIVATIONS):
        raise UnknownShapeError(_UNKNOWN_FUNCTION)
    return graph.add(_PLAIN_ACTIVATIONS.get(layer.kind) or Clip(low, high), x)


@lowers("activation")
@keeps_shape
def activation(layer: Layer, graph: Builder) -> Slot:
    x, kind = layer.input(), layer.kind
    if layer.defines("max_clamp"):
        return _neuron_v3(layer, graph, x)
    # The operators that stand for any activation may list the settings of the others too.
    layer.ignore("neuron_type", "min_value", "max_value", "alpha", "beta", "threshold")
    match kind:
        case "clip":
            return graph.add(Clip(stated_real(layer, "min_value"), stated_real(layer, "max_value")), x)
        case "elu":
            return graph.add(Activation("elu", layer.real("alpha", 1)), x)
        case "hard_sigmoid":
            return graph.add(Activation("hard_sigmoid", stated_real(layer, "alpha"), stated_real(layer, "beta")), x)
        case "threshold":
            return graph.add(Activation("thresholded_relu", stated_real(layer, "alpha")), x)
        case "softplus":
            return _softplus(layer, graph, x)
    if kind not in _PLAIN_ACTIVATIONS:
        raise UnknownShapeError(_UNKNOWN_FUNCTION)
    return graph.add(_PLAIN_ACTIVATIONS[kind], x)


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    slope = operand(layer, graph, 1)
    return graph.add(PRelu(-1 if len(slope.shape or ()) == 1 else None), layer.input(), slope)


@lowers("unary")
@keeps_shape
def unary(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("eltwise_type")
    x, function = layer.input(), UNARY_FUNCTIONS.get(layer.kind)
    if function is None:
        raise UnknownShapeError(_UNKNOWN_FUNCTION)
    if function == "is_inf" and not (layer.flag("detect_negative", True) and layer.flag("detect_positive", True)):
        sign = -1 if layer.flag("detect_negative", True) else 1 if layer.flag("detect_positive", True) else math.nan
        return graph.binary("equal", x, sign * math.inf)
    return graph.add(Unary(function), cast(graph, x, "bool") if function == "not" else x)


def _unknown_combination(layer: Layer, graph: Builder) -> Slot:
    inputs = layer.inputs()
    (fact,) = Binary("add").infer(*(x.fact for x in inputs)).outputs
    return graph.opaque(_UNKNOWN_FUNCTION, inputs, fact)[0]


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("eltwise_type")
    function = BINARY_FUNCTIONS.get(layer.kind)
    if function is None:
        return _unknown_combination(layer, graph)
    if function == "mod":
        graph.inexact("it is not known which sign its remainder has")
    inputs = [operand(layer, graph, index) for index in range(max(layer.input_count, 2))]
    if function in ("and", "or", "xor"):
        inputs = [cast(graph, x, "bool") for x in inputs]
    factors = layer.reals("coeffs")
    if any(factor != 1 for factor in factors):
        if function == "add" and len(factors) == len(inputs):
            inputs = [scaled(graph, x, k) for x, k in zip(inputs, factors, strict=True)]
        else:
            graph.inexact("the effect of its coeffs is not known")
    return graph.add(Binary(function), *inputs)


@lowers("where")
def where(layer: Layer, graph: Builder) -> Slot:
    if layer.text("eltwise_type", "ElementWiseSelect") != "ElementWiseSelect":
        return _unknown_combination(layer, graph)
    return graph.add(Where(), cast(graph, layer.input(0), "bool"), layer.input(1), layer.input(2))


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), layer.input())


@lowers("convert")
def convert(layer: Layer, graph: Builder) -> Slot:
    """Convert keeps the real numbers. Their encodings are properties of its input and output values."""
    x, stored = layer.input(), layer.stored_output()
    is_encoded = any(value.quantization for value in layer.node.outputs)
    if not is_float(x.dtype) or not (is_encoded or is_float(stored.dtype)):
        graph.inexact("the encoding of its input or output is not known")
    return graph.add(Identity(), x) if is_encoded or stored.dtype == x.dtype else cast(graph, x, stored.dtype)


@lowers("cast")
def cast_elements(layer: Layer, graph: Builder) -> Slot:
    x, dtype = layer.input(), layer.stored_output().dtype
    if is_quantized(layer):
        graph.inexact("it is not known whether it casts the codes or the numbers that they stand for")
    elif dtype is None:
        graph.inexact("the element type of its output is not known")
    return graph.add(Identity(), x) if dtype in (None, x.dtype) else cast(graph, x, dtype)


@lowers("constant_v3")
def constant(layer: Layer, graph: Builder) -> Slot:
    return layer.weight("value", stored_shapes(layer)[1])
