"""Activations and arithmetic, on their own or fused into a layer."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.dialects.tensorflow.casts import bitcast
from netloupe.dialects.tensorflow.lower.pointwise import combined, with_slopes
from netloupe.dialects.tensorflow.operands import data_layout, index_type, need_numbers, single_number
from netloupe.formats.tensorflow.lower.settings import ranked
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    Activation,
    BatchNorm,
    Builder,
    Cast,
    ChannelAffine,
    Clip,
    Layer,
    Op,
    Reduce,
    Slot,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import UNARY_FORMULAS, cast
from netloupe.ops.errors import BroadcastError
from netloupe.ops.pointwise import BinaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()


_ACTIVATIONS: Mapping[str, Op] = {
    "Relu": Activation("relu"),
    "Relu6": Clip(0, 6),
    "Elu": Activation("elu", 1.0),
    "Selu": Activation("selu", 1.6732632423543772, 1.0507009873554805),
    "Sigmoid": Activation("sigmoid"),
    "Tanh": Activation("tanh"),
    "Softplus": Activation("softplus"),
    "Softsign": Activation("softsign"),
    "GeluExact": Activation("gelu"),
    "GeluApproximate": Activation("gelu_tanh"),
}


@lowers("activation")
def activation(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    need_numbers(graph, x)
    if layer.kind == "leaky_relu":
        return graph.add(Activation("leaky_relu", layer.real("alpha")), x)
    return graph.add(_ACTIVATIONS.get(layer.op, Activation("relu")), x)


def fused_bias(layer: Layer) -> Slot | None:
    """The third input, if a fused operator adds it first."""
    return layer.input(2) if layer.texts("fused_ops")[:1] == ("BiasAdd",) else None


def fused_steps(layer: Layer, graph: Builder, x: Slot, channel_axis: int) -> Slot:
    """Apply the steps that `fused_ops` lists after the bias. Each takes its operands from the next inputs."""
    layer.ignore("epsilon", "leakyrelu_alpha")
    has_bias = fused_bias(layer) is not None
    operands = map(layer.input, range(2 + has_bias, layer.input_count + 4))
    for step in layer.texts("fused_ops")[has_bias:]:
        if step in _ACTIVATIONS:
            x = graph.add(_ACTIVATIONS[step], x)
        elif step == "LeakyRelu":
            x = graph.add(Activation("leaky_relu", layer.real("leakyrelu_alpha")), x)
        elif step == "Prelu":
            x = with_slopes(graph, x, next(operands))
        elif step == "Add":
            x = graph.binary("add", x, next(operands))
        elif step == "FusedBatchNorm":
            x = graph.add(BatchNorm(channel_axis, layer.real("epsilon")), x, *(next(operands) for _ in range(4)))
        elif step != "NoOp":
            graph.inexact(f"its fused step {step:.60} is not known")
    return x


@lowers("bias")
def bias(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelAffine(-1 if data_layout(layer).endswith("c") else 1), layer.input(0), None, layer.input(1))


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    tolerates_any_shapes = not layer.flag("incompatible_shape_error", True)
    try:
        result = combined(layer, graph)
    except BroadcastError:
        if not tolerates_any_shapes:
            raise
        return graph.scalar(layer.kind == "not_equal", "bool")
    return graph.add(Unary("trunc"), result) if layer.op == "TruncateDiv" and is_float(result.dtype) else result


@lowers("guarded")
def guarded(layer: Layer, graph: Builder) -> Slot:
    """A product or a quotient that is zero wherever one of its operands is."""
    x, y = layer.input(0), layer.input(1)
    need_numbers(graph, x, y)
    is_zero = graph.binary("equal", y if layer.op in ("DivNoNan", "MulNoNan") else x, 0)
    if layer.op in ("Xlogy", "Xlog1py"):
        y = graph.add(Unary("log"), y) if layer.op == "Xlogy" else UNARY_FORMULAS["log1p"](graph, y)
    result = graph.binary("div" if layer.op in ("DivNoNan", "Xdivy") else "mul", x, y)
    return graph.add(Where(), is_zero, graph.scalar(0, x.dtype), result)


@lowers("is_close")
def is_close(layer: Layer, graph: Builder) -> Slot:
    distance = graph.add(Unary("abs"), graph.binary("sub", layer.input(0), layer.input(1)))
    return graph.binary("less_equal", distance, layer.real("tolerance"))


@lowers("clip")
def clip(layer: Layer, graph: Builder) -> Slot:
    x, low, high = map(layer.input, range(3))
    least, most = single_number(low), single_number(high)
    if least is not None and most is not None and least <= most:
        return graph.add(Clip(least, most), x)
    return graph.binary("max", graph.binary("min", x, high), low)


@lowers("search_sorted")
def search_sorted(layer: Layer, graph: Builder) -> Slot:
    """Counts the elements of each row that come before each value."""
    rows, values = (ranked(graph, layer.input(index), 2) for index in (0, 1))
    function: BinaryFunction = "less" if layer.op == "LowerBound" else "less_equal"
    is_before = graph.binary(function, graph.add(Unsqueeze((1,)), rows), graph.add(Unsqueeze((2,)), values))
    return graph.add(Reduce("sum", (2,)), cast(graph, is_before, index_type(layer, "out_type", "int32")))


@lowers("cast")
def cast_(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    result = graph.add(Cast(layer.text("DstT")), x)
    need_numbers(graph, x, result)
    return result


@lowers("bitcast")
def bitcast_(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return bitcast(graph, x, x.dtype, layer.text("type"))
