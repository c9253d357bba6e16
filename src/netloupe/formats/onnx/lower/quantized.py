"""Quantised layers, each as the same layer on real numbers between a Dequantize and a Quantize."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.activations import normalized_along_axis
from netloupe.formats.onnx.lower.kept import keep, stated_attributes
from netloupe.formats.onnx.lower.operands import stated_dtype
from netloupe.formats.onnx.lower.products import general_product
from netloupe.formats.onnx.lower.windows import convolved, pooled, pooled_globally
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Dequantize,
    Layer,
    MatMul,
    OnnxOp,
    Quantize,
    ShapeError,
    Slot,
    Unary,
)
from netloupe.ops.compose import align, cast
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()

_PLAIN_ATTRIBUTES = {"axis", "block_size", "output_dtype"}
_FIRST_WITH_MIXED_TYPES = 23


@lowers("quantize")
def quantize(layer: Layer, graph: Builder) -> Slot:
    x, scale, zero = layer.input(0), layer.optional_input(1), layer.optional_input(2)
    dtype = zero.dtype if zero else stated_dtype(layer, "output_dtype") or "uint8"
    if not (dtype and scale):
        return graph.opaque("its scale or element type is not known", [x], Fact(x.shape, dtype, x.fact.axes))[0]
    is_mixed = x.dtype not in (None, "int32", scale.dtype)
    if is_mixed or not stated_attributes(layer).keys() <= _PLAIN_ATTRIBUTES:
        return keep(layer, graph, like(x.fact, dtype), since=_FIRST_WITH_MIXED_TYPES if is_mixed else 19)[0]
    return graph.add(Quantize(dtype, layer.integer("axis", 1), layer.integer("block_size", 0)), x, scale, zero)


@lowers("dequantize")
def dequantize(layer: Layer, graph: Builder) -> Slot:
    x, scale, dtype = layer.input(0), layer.optional_input(1), stated_dtype(layer, "output_dtype")
    if scale is None or dtype not in (None, scale.dtype):
        return keep(layer, graph, Fact(x.shape, dtype, x.fact.axes))[0]
    op = Dequantize(layer.integer("axis", 1), layer.integer("block_size", 0))
    return graph.add(op, x, scale, layer.optional_input(2))


@lowers("dynamic_quantize")
def dynamic_quantize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    facts = like(x.fact, "uint8"), Fact((), "float32"), Fact((), "uint8")
    return graph.add_all(OnnxOp("DynamicQuantizeLinear", facts, since=11), x)


def dequantized(graph: Builder, codes: Slot, scale: Slot | None, zero: Slot | None, axis: int = 1) -> Slot:
    """Dequantise codes to float32. A vector of scales or zero points runs along `axis`; other shapes are broadcast."""
    scale = cast(graph, scale, "float32") if scale else graph.scalar(1.0, "float32")
    sizes = [element_count(part.shape) for part in (scale, zero) if part]
    if set(sizes) == {1} or (len(scale.shape or ()) == 1 and sizes[0] == sizes[-1]):
        return graph.add(Dequantize(axis), codes, scale, zero)

    def lined_up(part: Slot) -> Slot:
        return align(graph, part, codes.rank, axis) if len(part.shape or ()) == 1 < len(codes.shape or ()) else part

    y = graph.add(Dequantize(), codes, graph.scalar(1.0, "float32"))
    y = graph.binary("sub", y, lined_up(cast(graph, zero, "float32"))) if zero else y
    return graph.binary("mul", y, lined_up(scale))


def _real_input(layer: Layer, graph: Builder, index: int, axis: int = 1) -> Slot:
    """Dequantise the input at `index`, whose scale and zero point are the next two inputs."""
    return dequantized(
        graph, layer.input(index), layer.optional_input(index + 1), layer.optional_input(index + 2), axis
    )


def _codes(layer: Layer, graph: Builder, y: Slot, index: int, like_index: int = 0) -> Slot:
    """Quantise a result with the scale at `index` and the zero point after it (or, without one, an input's type)."""
    scale, zero = layer.optional_input(index), layer.optional_input(index + 1)
    dtype = (zero or layer.input(like_index)).dtype
    if not (scale and dtype):
        return graph.opaque("its scale or element type is not known", [y], Fact(y.shape, dtype, y.fact.axes))[0]
    return graph.add(Quantize(dtype), y, cast(graph, scale, "float32"), zero)


def _real_bias(layer: Layer, graph: Builder, index: int, axis: int) -> Slot | None:
    """Dequantise a bias, whose scale is the input's scale times the weight's."""
    if (bias := layer.optional_input(index)) is None:
        return None
    return dequantized(graph, bias, graph.binary("mul", layer.input(1), layer.input(4)), None, axis)


@lowers("quantized_convolution")
def quantized_convolution(layer: Layer, graph: Builder) -> Slot:
    operands = _real_input(layer, graph, 0), _real_input(layer, graph, 3, axis=0), _real_bias(layer, graph, 8, 0)
    return _codes(layer, graph, convolved(layer, graph, *operands), 6)


@lowers("integer_convolution")
def integer_convolution(layer: Layer, graph: Builder) -> Slot:
    """ConvInteger, computed in float32 because runtimes convolve only real numbers. The sums are exact up to 2²⁴."""
    x, kernel = (dequantized(graph, layer.input(i), None, layer.optional_input(i + 2), axis=1 - i) for i in (0, 1))
    return cast(graph, graph.add(Unary("round"), convolved(layer, graph, x, kernel, None)), "int32")


@lowers("quantized_product")
def quantized_product(layer: Layer, graph: Builder) -> Slot:
    y = graph.add(MatMul(), _real_input(layer, graph, 0, axis=-2), _real_input(layer, graph, 3, axis=-1))
    return _codes(layer, graph, y, 6)


@lowers("integer_product")
def integer_product(layer: Layer, graph: Builder) -> Slot:
    operands = (dequantized(graph, layer.input(i), None, layer.optional_input(i + 2), axis=i - 2) for i in (0, 1))
    return graph.add(MatMul(), *(cast(graph, x, "int32") for x in operands))


@lowers("rescaled_product")
def rescaled_product(layer: Layer, graph: Builder) -> Slot:
    left, right = (
        dequantized(graph, layer.input(i), layer.optional_input(i + 2), layer.optional_input(i + 4), i - 2)
        for i in (0, 1)
    )
    y, bias = cast(graph, graph.add(MatMul(), left, right), layer.input(2).dtype), layer.optional_input(6)
    return graph.binary("add", y, bias) if bias else y


@lowers("dynamic_product")
def dynamic_product(layer: Layer, graph: Builder) -> Slot:
    codes, scale, zero = dynamic_quantize(layer, graph)
    y = graph.add(MatMul(), dequantized(graph, codes, scale, zero), _real_input(layer, graph, 1, axis=-1))
    bias = layer.optional_input(4)
    return graph.binary("add", y, bias) if bias else y


@lowers("quantized_gemm")
def quantized_gemm(layer: Layer, graph: Builder) -> Slot:
    left, right = _real_input(layer, graph, 0), _real_input(layer, graph, 3, axis=0 if layer.flag("transB") else 1)
    bias, alpha = _real_bias(layer, graph, 6, -1), layer.real("alpha", 1)
    y = general_product(layer, graph, left, right, graph.binary("mul", bias, alpha) if bias and alpha != 1 else bias)
    return _codes(layer, graph, y, 7) if layer.optional_input(7) else y


@lowers("quantized_elementwise")
def quantized_elementwise(layer: Layer, graph: Builder) -> Slot:
    left, right = _real_input(layer, graph, 0), _real_input(layer, graph, 3)
    return _codes(layer, graph, graph.binary("mul" if layer.kind == "mul" else "add", left, right), 6)


@lowers("quantized_concat")
def quantized_concat(layer: Layer, graph: Builder) -> Slot:
    parts = [_real_input(layer, graph, index) for index in range(2, layer.input_count, 3)]
    if not parts:
        raise ShapeError("needs something to join", "port-count")
    return _codes(layer, graph, graph.add(Concat(layer.integer("axis")), *parts), 0, like_index=2)


@lowers("quantized_unary")
def quantized_unary(layer: Layer, graph: Builder) -> Slot:
    """A quantised layer with one input. Its attributes identify it, which also works for a user's copy of its entry."""
    x = _real_input(layer, graph, 0)
    if layer.defines("channels_last"):
        y = (pooled if layer.defines("kernel_shape") else pooled_globally)(layer, graph, x)
    elif layer.defines("opset"):
        y = normalized_along_axis(layer, graph, x, layer.integer("opset", 13))
    else:
        y = graph.add(
            Activation("leaky_relu", layer.real("alpha")) if layer.defines("alpha") else Activation("sigmoid"), x
        )
    return _codes(layer, graph, y, 3)
