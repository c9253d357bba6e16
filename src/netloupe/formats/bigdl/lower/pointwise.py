"""Layers that work on each element of one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable

from netloupe.model import Fact
from netloupe.ops import Activation, Builder, Clip, Identity, Layer, Op, PRelu, Reduce, Slot, Unary, Where, compose
from netloupe.ops.compose import UNARY_FORMULAS, binary_step, cast, scaled, tanh_shrink
from netloupe.ops.op import like
from netloupe.ops.pointwise import ActivationFunction, UnaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_UNARY: tuple[UnaryFunction, ...] = (
    "abs", "neg", "exp", "log", "sqrt", "square", "erf", "ceil", "floor", "round", "sign", "reciprocal", "is_inf",
    "is_nan",
)  # fmt: skip
_ACTIVATIONS: tuple[ActivationFunction, ...] = ("relu", "sigmoid", "log_sigmoid", "tanh", "softsign")
_PLAIN: dict[str, Op] = {name: Unary(name) for name in _UNARY} | {name: Activation(name) for name in _ACTIVATIONS}
_ONE_OPERATION: dict[str, Callable[[Layer], Op]] = {
    "relu6": lambda layer: Clip(0.0, 6.0),
    "hard_tanh": lambda layer: Clip(layer.real("minValue", -1.0), layer.real("maxValue", 1.0)),
    "clamp": lambda layer: Clip(layer.real("minV", -math.inf), layer.real("maxV", math.inf)),
    "hard_sigmoid": lambda layer: Activation("hard_sigmoid", 0.2, 0.5),
    "leaky_relu": lambda layer: Activation("leaky_relu", layer.real("negval", 0.01)),
    "random_leaky_relu": lambda layer: Activation("leaky_relu", (layer.real("lower") + layer.real("upper")) / 2),
    "elu": lambda layer: Activation("elu", layer.real("alpha")),
    "hard_shrink": lambda layer: Activation("shrink", layer.real("lambda")),
    "soft_shrink": lambda layer: Activation("shrink", layer.real("lambda"), layer.real("lambda")),
}
_FORMULAS: dict[str, Callable[[Builder, Slot], Slot]] = {
    "tanh_shrink": tanh_shrink,
    "expm1": UNARY_FORMULAS["expm1"],
    "log1p": UNARY_FORMULAS["log1p"],
    "erfc": lambda graph, x: graph.binary("sub", 1.0, graph.add(Unary("erf"), x)),
    "round_half_up": lambda graph, x: graph.add(Unary("floor"), graph.binary("add", x, 0.5)),
    "is_finite": lambda graph, x: graph.binary("less", graph.add(Unary("abs"), x), math.inf),
    "not": lambda graph, x: graph.add(Unary("not"), cast(graph, x, "bool")),
}


@lowers(*_PLAIN, *_ONE_OPERATION, *_FORMULAS)
def named_function(layer: Layer, graph: Builder) -> Slot:
    """Apply the function that the rule's name stands for."""
    x, rule = layer.input(), layer.operator.rule
    if rule in _FORMULAS:
        return _FORMULAS[rule](graph, x)
    return graph.add(_PLAIN[rule] if rule in _PLAIN else _ONE_OPERATION[rule](layer), x)


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    """Noise and penalties, whose settings matter only in training."""
    layer.ignore(*layer.stated_names)
    return graph.add(Identity(), layer.input())


@lowers("dropout")
def dropout(layer: Layer, graph: Builder) -> Slot:
    """Dropout. If it does not scale up in training, it scales down here. Spatial dropout has no such setting."""
    rate = layer.real("initP", 0.5)
    layer.ignore("format")
    if layer.flag("scale") or not rate:
        return graph.add(Identity(), layer.input())
    return graph.binary("mul", layer.input(), 1 - rate)


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    """PReLU. An input of even rank has a batch axis."""
    x, slope = layer.input(), layer.weight("weight", (layer.integer("nOutputPlane", 0) or 1,))
    if x.shape is None:
        return graph.unknown(x)
    return graph.add(PRelu((x.rank + 1) % 2 if x.rank else None), x, slope)


@lowers("s_relu")
def s_relu(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.opaque("BigDL moves its right threshold each time it runs", [x], like(x.fact))[0]


@lowers("softplus")
def softplus(layer: Layer, graph: Builder) -> Slot:
    return compose.softplus(graph, layer.input(), layer.real("beta", 1.0))


@lowers("threshold")
def threshold(layer: Layer, graph: Builder) -> Slot:
    x, bound, below = layer.input(), layer.real("th"), layer.real("v", 0.0)
    if not below:
        return graph.add(Activation("thresholded_relu", bound) if bound else Activation("relu"), x)
    return graph.add(Where(), graph.binary("greater", x, bound), x, graph.scalar(below, x.dtype))


@lowers("binary_threshold")
def binary_threshold(layer: Layer, graph: Builder) -> Slot:
    return binary_step(graph, layer.input(), layer.real("th"))


@lowers("power")
def power(layer: Layer, graph: Builder) -> Slot:
    """(scale × x + shift) ^ power."""
    x, exponent = scaled(graph, layer.input(), layer.real("scale"), layer.real("shift")), layer.real("power", 1.0)
    return graph.add(Identity(), x) if exponent == 1 else graph.binary("pow", x, exponent)


@lowers("add_constant")
def add_constant(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("add", layer.input(), layer.real("constant_scalar"))


@lowers("multiply_by_constant")
def multiply_by_constant(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("mul", layer.input(), layer.real("constant"))


@lowers("masking")
def masking(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.unknown(x) if x.shape is None else zero_where_all(graph, x, x, layer.real("maskValue", 0.0))


def zero_where_all(graph: Builder, y: Slot, sequence: Slot, mask_value: float) -> Slot:
    """`y` with zeros in each step in which all of `sequence` equals the value."""
    is_masked = graph.binary("equal", sequence, mask_value)
    if sequence.rank > 2:
        is_masked = graph.add(Reduce("min", tuple(range(2, sequence.rank)), keeps_axes=True), is_masked)
    return graph.add(Where(), is_masked, graph.scalar(0.0, y.dtype), y)


@lowers("tf_cast")
def tf_cast(layer: Layer, graph: Builder) -> Slot:
    """Cast. The reader has stored the module's target type on its output."""
    x, dtype = layer.input(), layer.stored_output().dtype
    if dtype is None:
        return graph.opaque("the type that it casts to is not known", [x], Fact(x.shape, None, x.fact.axes))[0]
    return graph.add(Identity(), x) if dtype == x.dtype else cast(graph, x, dtype)
