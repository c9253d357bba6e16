"""Changes of the element type or of the encoding."""

from __future__ import annotations

from netloupe.dialects.tensorflow.casts import bitcast, fake_quantize
from netloupe.dialects.tensorflow.operands import need_numbers
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Cast, Identity, Layer, Slot
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("cast")
def cast_(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("in_data_type", "out_data_type")  # the runtime uses the tensors' types instead
    x, dtype = layer.input(), layer.stored_output().dtype
    result = graph.add(Cast(dtype) if dtype else Identity(), x)
    need_numbers(graph, x, result)
    return result


@lowers("bitcast")
def bitcast_(layer: Layer, graph: Builder) -> Slot:
    return bitcast(graph, layer.input(), layer.node.inputs[0].stored_dtype, layer.stored_output().dtype)


@lowers("recode")
def recode(layer: Layer, graph: Builder) -> Slot:
    """Change the encoding of real numbers. The values carry their own scales, so there is nothing to compute."""
    x = layer.input()
    if layer.kind != "densify" and not is_float(x.dtype):
        graph.inexact("the file has no scale for its input")
    is_widened = layer.kind == "dequantize" and x.dtype != "float32"
    if layer.kind == "quantize" and not all(value.quantization for value in layer.node.outputs):
        graph.inexact("the file has no scale for its output")
    return graph.add(Cast("float32") if is_widened else Identity(), x)


@lowers("fake_quantize")
def fake_quantize_(layer: Layer, graph: Builder) -> Slot:
    return fake_quantize(
        graph, layer.input(), layer.real("min", 0.0), layer.real("max", 0.0), layer.integer("num_bits", 0)
    )
