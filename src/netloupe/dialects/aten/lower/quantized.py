"""Layers on quantised tensors, and layers with packed weights.

A quantised value carries its own scale, and a lowering sees the real numbers that it stands for. So each layer here is
lowered as the ordinary layer, followed by its fused activation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.dialects.aten import activations, arithmetic, movement, products
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.lower import codes, norms, windows
from netloupe.dialects.aten.lower.arguments import (
    DTYPES,
    for_each,
    integer,
    integers,
    items,
    named_input,
    operand,
    required_operand,
    required_parameter,
)
from netloupe.dialects.aten.quantized import Groups, Scales, in_half_precision, quantize, round_by_range
from netloupe.dialects.aten.windows import conv_transpose
from netloupe.dialects.aten.windows import convolution as convolve
from netloupe.model import Fact, Quantization
from netloupe.model.dtypes import is_integer
from netloupe.ops import (
    Activation,
    Builder,
    Clip,
    Gather,
    GroupNorm,
    Identity,
    Layer,
    Lowering,
    MatMul,
    Reduce,
    Slot,
    Softmax,
    Unsqueeze,
)
from netloupe.ops.compose import cast, rectifier, scaled
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings(codes.lowers)

_UNKNOWN_INPUT_SCALE = "the scale of its input is not known"
_OUTPUT_SETTINGS = ("output_scale", "output_zero_point")
_KINDS_WITHOUT_SETTINGS = {"relu6": "relu6", "hard_swish": "hardswish", "sigmoid": "sigmoid"}


def _read_scale(layer: Layer, graph: Builder, names: Sequence[str]) -> None:
    """Mark the scale arguments as read. If they are constant, the reader has made them the output's quantisation."""
    given = [name for name in names if operand(layer, name) is not None]
    if given and not all(value.quantization for value in layer.node.outputs):
        graph.inexact("its scale is not a fixed number above 0")


def _real_input(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if is_integer(x.dtype):
        graph.inexact(_UNKNOWN_INPUT_SCALE)
    x = cast(graph, x, "float32") if is_integer(x.dtype) else x
    return round_by_range(graph, x, layer.flag("reduce_range")) if layer.defines("reduce_range") else x


def _finish(layer: Layer, graph: Builder, y: Slot) -> Slot:
    """Apply what is fused into the layer, such as an addition or an activation."""
    _read_scale(layer, graph, _OUTPUT_SETTINGS)
    if addend := named_input(layer, "addend"):
        y = graph.binary("add", y, addend)
    if is_integer(y.dtype):
        return graph.opaque(_UNKNOWN_INPUT_SCALE, [y], like(y.fact))[0]
    low, high = layer.real("output_min", -math.inf), layer.real("output_max", math.inf)
    match OperatorExtra.of(layer.operator).activation or ("relu" if (low, high) == (0, math.inf) else ""):
        case "relu" | "leaky_relu":
            return graph.add(rectifier(layer.real("negative_slope", 0)), y)
        case "tanh":
            return graph.add(Activation("tanh"), y)
    return y if (low, high) == (-math.inf, math.inf) else graph.add(Clip(low, high), y)


def _fused(lowering: Lowering) -> Lowering:
    def lower(layer: Layer, graph: Builder) -> Slot:
        y = lowering(layer, graph)
        return _finish(layer, graph, y if isinstance(y, Slot) else next(filter(None, y)))

    return lower


lowers.update(
    {f"quantized_{rule}": _fused(norms.lowers[rule]) for rule in ("batch_norm", "group_norm", "layer_norm")},
)


@lowers("quantized_instance_norm")
@_fused
def instance_norm(layer: Layer, graph: Builder) -> Slot:
    affine = named_input(layer, "weight"), named_input(layer, "bias")
    return graph.add(GroupNorm(None, layer.real("eps")), layer.input(), *affine)


@lowers("quantized_convolution", "quantized_deconvolution")
@_fused
def convolution(layer: Layer, graph: Builder) -> Slot:
    x, weight, bias = _real_input(layer, graph), required_parameter(layer, "weight"), named_input(layer, "bias")
    sliding, groups = windows.kernel_windows(layer, graph, weight), integer(layer, graph, "groups", 1)
    if layer.kind == "convolution":
        return convolve(graph, x, weight, bias, sliding, groups)
    extra = for_each("output_padding", integers(layer, graph, "output_padding", (0,)), len(sliding))
    return conv_transpose(graph, x, weight, bias, sliding, groups, extra)


@lowers("quantized_linear")
@_fused
def linear(layer: Layer, graph: Builder) -> Slot:
    x, weight = _real_input(layer, graph), required_parameter(layer, "weight")
    weight = in_half_precision(graph, weight) if layer.op.endswith("_fp16") else weight
    return products.linear(graph, x, weight, named_input(layer, "bias"))


@lowers("quantized_matrix_product")
@_fused
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    return graph.add(MatMul(), layer.input(), layer.input(1))


@lowers("quantized_concat")
@_fused
def concat(layer: Layer, graph: Builder) -> Slot:
    parts = [part for part in items(layer, "tensors") if isinstance(part, Slot)] or [layer.input()]
    return movement.cat(graph, parts, integer(layer, graph, "dim"))


@lowers("quantized_arithmetic")
@_fused
def add_or_multiply(layer: Layer, graph: Builder) -> Slot:
    function = "add" if layer.kind == "add" else "mul"
    x, other = required_operand(layer, "input"), required_operand(layer, "other")
    if operand(layer, "output_scale") is not None:
        return arithmetic.binary(graph, function, x, other)
    # With a number as operand, PyTorch derives the output's scale. An addend is rounded to whole input codes.
    x, other = layer.input(), other if isinstance(x, Slot) else x
    number = (graph.numbers(other) or (0.0,))[0] if isinstance(other, Slot) else other
    before = layer.node.inputs[0].quantization
    if not (before and all(value.quantization for value in layer.node.outputs)):
        graph.inexact(_UNKNOWN_INPUT_SCALE)
    elif function == "add":
        number = round(number / before.scale[0]) * before.scale[0]
    return arithmetic.binary(graph, function, x, float(number))


@lowers("quantized_activation")
@_fused
def activation(layer: Layer, graph: Builder) -> Slot:
    x = _real_input(layer, graph)
    match layer.kind:
        case kind if kind in _KINDS_WITHOUT_SETTINGS:
            return graph.add(activations.WITHOUT_SETTINGS[_KINDS_WITHOUT_SETTINGS[kind]], x)
        case "clip":
            return graph.add(Clip(layer.real("min", -math.inf), layer.real("max", math.inf)), x)
        case "threshold":
            return activations.threshold(graph, x, layer.real("threshold"), layer.real("value"))
        case "leaky_relu":
            return graph.add(rectifier(layer.real("negative_slope")), x)
        case "prelu":
            return activations.prelu(graph, x, required_parameter(layer, "weight"))
        case "softmax":
            return graph.add(Softmax(integer(layer, graph, "dim")), x)
        case "celu":
            return graph.add(Activation("celu", layer.real("alpha")), x)
        case "elu":  # an input_scale other than 1 stays unread
            return scaled(graph, graph.add(Activation("elu", layer.real("alpha")), x), layer.real("scale"))
    return graph.add(Identity(), x)


def _table(layer: Layer, graph: Builder) -> Slot:
    table = required_parameter(layer, "weight")
    if is_integer(table.dtype):
        graph.inexact("the scales of its table are not known")
    elif (known := layer.node.inputs[0].quantization) and (known.bits == 4) != layer.op.endswith("_4bit"):
        graph.inexact(f"it takes the {known.bits}-bit codes of its table for codes of another width")
    return cast(graph, table, "float32")


@lowers("quantized_embedding")
def embedding(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(0), _table(layer, graph), required_parameter(layer, "indices"))


@lowers("quantized_embedding_bag")
def embedding_bag(layer: Layer, graph: Builder) -> Slot:
    """A quantised `embedding_bag`. Without offsets, each row of the indices is a bag."""
    rows, offsets = embedding(layer, graph), named_input(layer, "offsets")
    if factors := named_input(layer, "per_sample_weights"):
        rows = graph.binary("mul", rows, graph.add(Unsqueeze((-1,)), factors))
    if offsets is None:
        return graph.add(Reduce("sum", (1,)), rows)
    return products.embedding_bag(graph, rows, offsets, "sum", None, layer.flag("include_last_offset"))


@lowers("quantize_tensor")
def quantize_tensor(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("axis", "dtype")
    _read_scale(layer, graph, ("scale", "zero_point", "scales", "zero_points"))
    return graph.add(Identity(), layer.input())


@lowers("quantize_by_range")
def quantize_by_range(layer: Layer, graph: Builder) -> Slot:
    x, dtype, reduces = layer.input(), layer.choice("dtype", DTYPES), layer.flag("reduce_range")
    if dtype in ("int8", "uint8"):
        return round_by_range(graph, x, reduces, dtype)
    return cast(graph, x, dtype)


@lowers("dequantize_tensor")
def dequantize_tensor(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(Identity(), _real_input(layer, graph)), "float32")


def _input_quantization(layer: Layer) -> Quantization | None:
    layer.input()
    return layer.node.inputs[0].quantization


@lowers("codes_of_tensor")
def codes_of_tensor(layer: Layer, graph: Builder) -> Slot:
    x, known = layer.input(), _input_quantization(layer)
    dtype = layer.node.inputs[0].stored_dtype
    if known is None or dtype is None or known.block_size:
        return graph.opaque(_UNKNOWN_INPUT_SCALE, [x], Fact(x.shape, dtype, x.fact.axes))[0]
    scale, zero = graph.constant(known.scale, "float32"), graph.constant(known.zero_point, "float32")
    return quantize(graph, x, Scales(scale, zero, Groups(known.axis)), dtype, *known.code_range)


@lowers("scale_of_tensor")
def scale_of_tensor(layer: Layer, graph: Builder) -> Slot:
    known, dtype = _input_quantization(layer), "float64" if layer.op == "q_scale" else "int64"
    if known is None or known.axis is not None:
        return graph.opaque(_UNKNOWN_INPUT_SCALE, [layer.input()], Fact((), dtype))[0]
    return graph.scalar(known.scale[0] if dtype == "float64" else int(known.zero_point[0]), dtype)
