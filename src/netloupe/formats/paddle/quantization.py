"""The scales of the weights that PaddleSlim has stored as codes. The codes may be int8, or whole numbers as floats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.model import Node, Quantization, Tensor

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


def describe_codes(nodes: Sequence[Node]) -> None:
    """Attach scales to codes. The newer form dequantises the weight; the older one rescales the layer's result."""
    dequantizers = [node for node in nodes if node.kind == "dequantize" and node.operator and len(node.inputs) > 1]
    if not dequantizers:
        return
    writers = {value: node for node in nodes for value in node.outputs}
    for node in dequantizers:
        source, writer = node.inputs[0], writers.get(node.inputs[0])
        if source.constant:
            _annotate(source.constant, node, node.inputs[1].constant, _top_code(node), node.get("quant_axis"))
        elif writer and writer.kind in ("convolution", "deconvolution", "matmul") and len(writer.inputs) > 1:
            _annotate_kernel(writer, node, writers.get(writer.inputs[0]))


def _number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 0 < value < 2**63 else None


def _top_of_bits(bits: Any) -> float | None:
    return 2 ** (bits - 1) - 1 if type(bits) is int and 2 <= bits <= 16 else None


def _top_code(node: Node) -> float | None:
    """The code that stands for the scale itself."""
    if listed := node.get("quant_bits"):
        return _top_of_bits(listed[0]) if isinstance(listed, list) else None
    return (
        _number(node.get("max_range")) or _number(node.attributes.get("qmax")) or _top_of_bits(node.get("bit_length"))
    )


def _annotate_kernel(layer: Node, after: Node, before: Node | None) -> None:
    kernel, top = layer.inputs[1].constant, _top_code(after)
    if kernel is None or top is None:
        return
    if after.get("quant_bits"):
        _annotate(kernel, after, after.inputs[1].constant, top, after.get("quant_axis"))
    elif before and before.kind == "quantize" and (top_of_input := _top_of_bits(before.get("bit_length"))):
        # Its scale is the input's, and its range the product of both top codes divided by the kernel's scale.
        kernel.quantization = kernel.quantization or Quantization((top_of_input / top,), scheme=after.op)


def _annotate(codes: Tensor, node: Node, scale: Tensor | None, top: float | None, axis: Any) -> None:
    if scale is None or not scale.has_data or top is None or codes.quantization is not None:
        return
    shape, count = codes.shape or (), scale.size or 0
    if count != 1 and not (type(axis) is int and 0 <= axis < len(shape) and shape[axis] == count):
        return

    def steps() -> Array:
        real: Array = scale.numpy().astype("float64") / top
        return real

    bits = int(top).bit_length() + 1
    codes.quantization = Quantization(
        LazyNumbers(count, steps), axis=None if count == 1 else axis, bits=bits, scheme=node.op
    )
