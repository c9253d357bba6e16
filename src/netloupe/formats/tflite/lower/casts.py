"""Changes of the element type or of the encoding."""

from __future__ import annotations

import math

from netloupe.formats.tflite.lower.pointwise import need_numbers
from netloupe.model import Fact
from netloupe.model.dtypes import as_float32, bit_width, is_float, is_integer
from netloupe.ops import (
    Builder,
    Cast,
    Clip,
    Identity,
    Layer,
    ShapeError,
    Slot,
    Unary,
)
from netloupe.ops.compose import cast
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("cast")
def cast_(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("in_data_type", "out_data_type")  # the runtime goes by the tensors' types
    x, dtype = layer.input(), layer.stored_output().dtype
    result = graph.add(Cast(dtype) if dtype else Identity(), x)
    need_numbers(graph, x, result)
    return result


@lowers("bitcast")
def bitcast(layer: Layer, graph: Builder) -> Slot:
    """A last axis holds the narrow elements that make up a wide one."""
    x, dtype = layer.input(), layer.stored_output().dtype
    shape, before, after = x.shape, bit_width(layer.node.inputs[0].stored_dtype), bit_width(dtype)
    if before == after and (dtype == x.dtype or (is_integer(dtype) and is_integer(x.dtype))):
        return cast(graph, graph.add(Identity(), x), dtype)
    if shape is None or not before or not after:
        shape = None
    elif before != after:
        if before < after and shape and isinstance(shape[-1], int) and shape[-1] * before != after:
            message = f"its input's last axis has {shape[-1]:,} elements, but one {dtype} takes {after // before}"
            raise ShapeError(message, details={"value": shape[-1], "expected": after // before})
        shape = (*shape, before // after) if before > after else shape[:-1]
    return graph.opaque("it reads the bits of its input as another type", [x], Fact(shape, dtype))[0]


@lowers("recode")
def recode(layer: Layer, graph: Builder) -> Slot:
    """The same real numbers in another encoding. The scales are the values' own, so nothing is left to do."""
    x = layer.input()
    if layer.kind != "densify" and not is_float(x.dtype):
        graph.inexact("the file has no scale for its input")
    is_widened = layer.kind == "dequantize" and x.dtype != "float32"
    if layer.kind == "quantize" and not all(value.quantization for value in layer.node.outputs):
        graph.inexact("the file has no scale for its output")
    return graph.add(Cast("float32") if is_widened else Identity(), x)


@lowers("fake_quantize")
def fake_quantize(layer: Layer, graph: Builder) -> Slot:
    """Rounds to evenly spaced levels, which are moved so that zero is one of them."""
    x, low, high, bits = layer.input(), layer.real("min", 0.0), layer.real("max", 0.0), layer.integer("num_bits", 0)
    scale = as_float32(as_float32(high - low) / (2**bits - 1)) if 1 <= bits <= 24 else 0.0
    if not 0 < scale < math.inf:
        return graph.opaque("its range or its number of bits makes no sense", [x], like(x.fact))[0]
    zero = min(max(math.floor(-low / scale + 0.5), 0), 2**bits - 1)
    low, high = -zero * scale, (2**bits - 1 - zero) * scale
    steps = graph.binary("mul", graph.binary("sub", graph.add(Clip(low, high), x), low), 1 / scale)
    level = graph.add(Unary("floor"), graph.binary("add", steps, 0.5))
    return graph.binary("add", graph.binary("mul", level, scale), low)
