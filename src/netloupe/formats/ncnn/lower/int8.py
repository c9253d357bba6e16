"""ncnn's 8-bit arithmetic. A code is the number times a scale, rounded, and lies between -127 and 127."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.ncnn.lower.activations import fused_activation
from netloupe.formats.ncnn.lower.operands import float_input, optional_weight, product_input, weight
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, Slot
from netloupe.ops.compose import cast, divide_unless_zero, reshape, round_half_away
from netloupe.ops.dims import differs
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()

_LARGEST_CODE = 127
_NO_INT8 = 8
"""The bit of `featmask` that switches int8 off."""
_REQUANTIZES = 100
"""With an `int8_scale_term` above this, a convolution writes codes."""
_FIRST_BLOCKWISE, _FIRST_BLOCKWISE_INT8 = 400, 800
"""Thresholds of `quantize_term`. For block-wise scales, its hundreds digit is the number of bits per weight."""


def _step(graph: Builder, scale: Slot) -> Slot:
    """The value of one code, which is ONNX's scale and the reciprocal of ncnn's."""
    return graph.add(ops.Unary("reciprocal"), scale)


def _codes(graph: Builder, x: Slot, step: Slot) -> Slot:
    return graph.add(ops.Clip(-_LARGEST_CODE), graph.add(ops.Quantize("int8", axis=0), x, step))


def rounded_operands(layer: Layer, graph: Builder, kernel: Slot) -> tuple[Slot, Slot]:
    """The input and the weight of a convolution or dense layer, rounded to the numbers that the runtime multiplies."""
    if not layer.integer("int8_scale_term", 0):
        if kernel.dtype == "int8":
            graph.inexact("its weight holds integers, but it has no scales")
        return product_input(layer, graph), kernel
    if layer.integer("featmask", 0) & _NO_INT8:
        graph.inexact("it is quantised, but its featmask switches int8 off")
    x, step = layer.input(), _step(graph, weight(layer, "input_scale", (1,)))
    codes = x if x.dtype == "int8" else _codes(graph, product_input(layer, graph), step)
    if any(
        tensor.label == "weight" and tensor.dtype not in (None, "int8") for tensor in layer.node.stored_weights or ()
    ):
        kernel = _rounded_on_loading(graph, kernel, weight(layer, "weight_scales"))
    return graph.add(ops.Dequantize(axis=0), codes, step), kernel


def _rounded_on_loading(graph: Builder, kernel: Slot, scales: Slot) -> Slot:
    """Quantise a float weight as the runtime does on loading. Each scale covers an equal run of its elements."""
    count, size = element_count(scales.shape), element_count(kernel.shape)
    if not count or not size or size % count:
        graph.inexact("its scales do not fit its weight")
        return kernel
    scales = reshape(graph, scales, (count, 1))
    codes = round_half_away(graph, graph.binary("mul", reshape(graph, kernel, (count, size // count)), scales))
    codes = graph.add(ops.Clip(-_LARGEST_CODE, _LARGEST_CODE), codes)
    return reshape(graph, divide_unless_zero(graph, codes, scales), kernel.known_shape)


def quantizes_inputs(layer: Layer, graph: Builder) -> bool:
    """Whether a Gemm or an attention layer rounds whole rows or matrices to int8 while it runs."""
    term = layer.integer("quantize_term", 0)
    if term >= _FIRST_BLOCKWISE_INT8:
        graph.inexact("with blocks of 8 bits, runtimes differ on whether they also quantise its input")
    return 0 < term < _FIRST_BLOCKWISE


def rounded_by_own_range(graph: Builder, x: Slot, axes: tuple[int, ...] | None) -> Slot:
    """Dynamic quantisation: the largest magnitude along `axes` gets the largest code."""
    largest = graph.add(ops.Reduce("max", axes, keeps_axes=True), graph.add(ops.Unary("abs"), x))
    scale = graph.binary("div", _LARGEST_CODE, graph.binary("max", largest, 1e-30))
    return graph.binary("div", round_half_away(graph, graph.binary("mul", x, scale)), scale)


def requantized(layer: Layer, graph: Builder, y: Slot) -> Slot:
    if layer.integer("int8_scale_term", 0) <= _REQUANTIZES:
        return y
    return _codes(graph, y, _step(graph, weight(layer, "output_scale", (1,))))


def _by_channel(layer: Layer, graph: Builder, label: str) -> Slot:
    """A weight with one number, or one for each index of the input's outermost axis."""
    layer.ignore(f"{label}_data_size")
    x, vector = layer.input(), weight(layer, label)
    size = element_count(vector.shape)
    if size != 1 and (x.shape is None or x.rank == 1 or differs(size, x.shape[0])):
        graph.inexact(f"its {label} does not fit its input")
        return graph.scalar(1, "float32")
    return vector


def _from_sums(layer: Layer, graph: Builder, label: str) -> Slot:
    x = layer.input()
    if x.dtype != "int32":
        graph.inexact(f"it computes on int32, but gets {x.dtype}")
    bias = optional_weight(layer, "bias") and _by_channel(layer, graph, "bias")
    return graph.add(ops.ChannelAffine(0), cast(graph, x, "float32"), _by_channel(layer, graph, label), bias)


def _in_former_form(layer: Layer, graph: Builder, dtype: str) -> Slot:
    x = layer.input()
    why = "it keeps its scale in a parameter, which today's runtime misreads"
    return graph.opaque(why, [x], like(x.fact, dtype))[0]


@lowers("to_int8")
def to_int8(layer: Layer, graph: Builder) -> Slot:
    if layer.has_weight("scale_out"):
        x, label = fused_activation(layer, graph, _from_sums(layer, graph, "scale_in")), "scale_out"
    elif layer.has_weight("scale"):
        x, label = float_input(layer, graph), "scale"
    else:
        return _in_former_form(layer, graph, "int8")
    return _codes(graph, x, _step(graph, _by_channel(layer, graph, label)))


@lowers("to_float")
def to_float(layer: Layer, graph: Builder) -> Slot:
    return _from_sums(layer, graph, "scale") if layer.has_weight("scale") else _in_former_form(layer, graph, "float32")
