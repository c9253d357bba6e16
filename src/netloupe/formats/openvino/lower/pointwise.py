"""Operators that work element by element."""

from __future__ import annotations

import math
from collections.abc import Mapping

from netloupe.dialects.tensorflow.operands import single_number
from netloupe.formats.openvino.lower.settings import gives, stated_dtype
from netloupe.model import Fact
from netloupe.model.dtypes import integer_range, is_float, is_integer
from netloupe.ops import Activation, Binary, Builder, Cast, Clip, Layer, OnnxOp, PRelu, Slot, Unary, Where
from netloupe.ops.compose import BINARY_FUNCTIONS, UNARY_FUNCTIONS, align, bitwise, cast, reshape, round_as_in_c, swish
from netloupe.ops.dims import equals
from netloupe.ops.op import like
from netloupe.ops.shapes import equal_shapes
from netloupe.rules import Lowerings

lowers = Lowerings()

_ACTIVATIONS: Mapping[str, Activation] = {
    **{name: Activation(name) for name in ("relu", "sigmoid", "tanh", "mish", "softplus", "softsign")},
    "hard_sigmoid": Activation("hard_sigmoid", 1 / 6, 0.5),
    "hard_swish": Activation("hard_swish", 1 / 6, 0.5),
}
_BROADCASTS = {"none": "none", "explicit": "none", "numpy": "numpy", "pdpd": "pdpd"}
_COMPUTED = "it takes settings that are computed while it runs"


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if is_integer(x.dtype) and layer.kind in ("floor", "ceil"):
        return x
    return graph.add(Unary(UNARY_FUNCTIONS[layer.kind]), x)


@lowers("round")
def round_(layer: Layer, graph: Builder) -> Slot:
    x, goes_to_even = layer.input(), layer.choice("mode", {"half_to_even": True, "half_away_from_zero": False}, True)
    if is_integer(x.dtype):
        return x
    return graph.add(Unary("round"), x) if goes_to_even else round_as_in_c(graph, x)


@lowers("is_finite")
def is_finite(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("less", graph.add(Unary("abs"), layer.input()), math.inf)


@lowers("is_inf")
def is_inf(layer: Layer, graph: Builder) -> Slot:
    x, below, above = layer.input(), layer.flag("detect_negative"), layer.flag("detect_positive")
    if below and above:
        return graph.add(Unary("is_inf"), x)
    return graph.binary("equal" if below or above else "greater", x, -math.inf if below else math.inf)


@lowers("activation")
def activation(layer: Layer, graph: Builder) -> Slot:
    return graph.add(_ACTIVATIONS[layer.kind], layer.input())


@lowers("elu")
def elu(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Activation("elu", layer.real("alpha")), layer.input())


@lowers("gelu")
def gelu(layer: Layer, graph: Builder) -> Slot:
    forms = {"erf": Activation("gelu"), "tanh": Activation("gelu_tanh")}
    return graph.add(layer.choice("approximation_mode", forms, forms["erf"]), layer.input())


@lowers("two_constants")
def two_constants(layer: Layer, graph: Builder) -> Slot:
    """Selu and HardSigmoid, whose constants are inputs."""
    x, alpha, beta = layer.input(0), single_number(layer.input(1)), single_number(layer.input(2))
    if alpha is None or beta is None:
        return gives(layer, graph, like(x.fact), why=_COMPUTED)[0]
    return graph.add(Activation("selu" if layer.kind == "selu" else "hard_sigmoid", alpha, beta), x)


@lowers("swish")
def swish_(layer: Layer, graph: Builder) -> Slot:
    x, given = layer.input(0), layer.optional_input(1)
    beta = single_number(given) if given else 1.0
    if given and beta is None:
        return graph.binary("mul", x, graph.add(Activation("sigmoid"), graph.binary("mul", x, given)))
    return swish(graph, x, beta or 0.0)


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    """PReLU. A vector with a slope for each channel runs along axis 1; other shapes are broadcast as in NumPy."""
    x, slope = layer.input(0), layer.input(1)
    if (single := single_number(slope)) is not None:
        return graph.add(Activation("leaky_relu", single), x)
    slope = cast(graph, slope, x.dtype)
    if slope.shape is not None and len(slope.shape) == 1 and x.rank > 1:
        if x.rank == 2 or equals(x.known_shape[1], slope.shape[0]):
            return graph.add(PRelu(1), x, slope)
        if not isinstance(x.known_shape[1], int):
            graph.inexact("the axis of its slopes depends on a size that is free")
    return graph.add(PRelu(), x, slope)


@lowers("clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    x, low, high = layer.input(), layer.real("min"), layer.real("max")
    if x.dtype and x.dtype != "bool" and is_integer(x.dtype):
        least, most = integer_range(x.dtype)
        low = math.ceil(min(low, most)) if low > least else -math.inf
        high = math.floor(max(high, least)) if high < most else math.inf
    return graph.add(Clip(low, high), x)


def _operands(layer: Layer, graph: Builder, count: int = 2) -> list[Slot]:
    """The operands, ready for NumPy broadcasting. The mode "pdpd" aligns the second with an axis of the first."""
    operands = list(map(layer.input, range(count)))
    mode = layer.choice("auto_broadcast", _BROADCASTS)
    if mode == "none":
        equal_shapes(operand.shape for operand in operands)
    elif mode == "pdpd" and count > 2:
        graph.inexact("it broadcasts three inputs in PaddlePaddle's way")
    elif mode == "pdpd" and (axis := layer.integer("auto_broadcast.auto_broadcast_axis", -1)) != -1:
        shape = operands[1].known_shape
        while shape[-1:] == (1,):
            shape = shape[:-1]
        operands[1] = align(graph, reshape(graph, operands[1], shape), operands[0].rank, axis)
    return operands


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Binary(BINARY_FUNCTIONS[layer.kind]), *_operands(layer, graph))


@lowers("truncated_mod")
def truncated_mod(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Binary("fmod"), *_operands(layer, graph))


@lowers("divide")
def divide(layer: Layer, graph: Builder) -> Slot:
    operands, rounds_down = _operands(layer, graph), layer.flag("m_pythondiv")
    return graph.add(Binary("floor_div" if rounds_down and is_integer(operands[0].dtype) else "div"), *operands)


@lowers("bitwise")
def bitwise_(layer: Layer, graph: Builder) -> Slot:
    operands, function = _operands(layer, graph), layer.kind.removeprefix("bitwise_")
    if operands[0].dtype == "bool":
        return graph.add(Binary(BINARY_FUNCTIONS[function]), *operands)
    return bitwise(graph, function, *operands)


@lowers("bitwise_not")
def bitwise_not(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(Unary("not") if x.dtype == "bool" else OnnxOp("BitwiseNot", (like(x.fact),), since=18), x)


@lowers("select")
def select(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Where(), *_operands(layer, graph, 3))


@lowers("convert")
def convert(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Cast(stated_dtype(layer, "destination_type")), layer.input())


@lowers("convert_like")
def convert_like(layer: Layer, graph: Builder) -> Slot:
    x, dtype = layer.input(0), layer.input(1).dtype
    return graph.add(Cast(dtype), x) if dtype else gives(layer, graph, Fact(x.shape), why="its type is not known")[0]


@lowers("promote_types")
def promote_types(layer: Layer, graph: Builder) -> list[Slot]:
    """Cast both inputs to their common type, which the converter has computed and the ports state."""
    layer.ignore("promote_unsafe", "pytorch_scalar_promotion", "u64_integer_promotion_target")
    operands, dtype = [layer.input(0), layer.input(1)], layer.stored_output().dtype
    if not (is_float(dtype) or is_integer(dtype)):
        graph.inexact("the file does not state the common type of its inputs")
    return [cast(graph, x, dtype) for x in operands]
