"""Programs that quantise with plain integers: their stored codes are shown as the weights that they stand for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from netloupe.dialects.aten.lower.codes import PACKED_BITS, SCALE_NAMES, ZERO_POINT_NAMES
from netloupe.dialects.aten.quantized import Groups, groups_along_rows, groups_of_blocks, groups_of_table
from netloupe.formats.operands import ported_inputs
from netloupe.formats.pytorch.recording.quantized import linear_quantization, stated_numbers
from netloupe.model import Node, Quantization, Shape, Tensor, TensorData, Value
from netloupe.model.dtypes import is_integer
from netloupe.model.shape import element_count

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_CODE_PORTS = {"dequantize_codes": 0, "embedding_of_codes": 0, "product_with_codes": 1}
"""For each rule, the input that holds the codes."""


class _UnpackedCodes(TensorData):
    """Signed codes that are stored as unsigned, several to a byte.

    Of two 4-bit codes, the first is in the high bits.
    """

    def __init__(self, packed: TensorData, bits: int) -> None:
        self._packed = packed
        self._bits = bits

    @property
    def nbytes(self) -> int:
        return self._packed.nbytes

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        shifts = np.array([4, 0] if self._bits == 4 else [0, 2, 4, 6], np.uint8)
        first, skipped = divmod(start, len(shifts))
        packed = self._packed.read(first, -(-(skipped + count) // len(shifts))).view(np.uint8)
        codes = (packed[:, None] >> shifts & 2**self._bits - 1).astype(np.int8) - 2 ** (self._bits - 1)
        unpacked: Array = codes.ravel()[skipped : skipped + count]
        return unpacked


def describe_codes(nodes: Sequence[Node], outputs: Iterable[Value]) -> list[Tensor]:
    """Attach scales to each tensor of codes whose consumers agree on them. Returns those tensors and their scales."""
    readers: dict[Tensor, list[Node]] = {}
    for node in nodes:
        index = _CODE_PORTS.get(node.operator.rule) if node.operator else None
        if index is not None and index < len(node.inputs) and (tensor := node.inputs[index].constant):
            readers.setdefault(tensor, []).append(node)
    if not readers:
        return []
    results = set(outputs)
    uses = Counter(value.constant for value in (*(v for node in nodes for v in node.inputs), *results))
    described = [tensor for tensor, own in readers.items() if uses[tensor] == len(own) and _describe(tensor, own)]
    for tensor in described:
        for node in readers[tensor]:
            is_float32 = node.get("out_dtype", node.get("output_dtype", "float32")) == "float32"
            if node.kind == "dequantize" and is_float32 and node.outputs and node.outputs[0] not in results:
                node.outputs[0].constant = tensor
    return [*described, *(scale for tensor in described for scale in _scales(readers[tensor][0]) if scale)]


def _describe(tensor: Tensor, readers: Sequence[Node]) -> bool:
    first, shape, dtype = readers[0], tensor.shape, tensor.dtype
    if shape is None or dtype is None or tensor.quantization or not is_integer(dtype):
        return False
    if any(_settings(node) != _settings(first) for node in readers[1:]):
        return False
    if bits := PACKED_BITS.get(first.op):
        if tensor.data is None or dtype != "uint8" or len(shape) != 2 or not isinstance(shape[1], int):
            return False
        shape, dtype = (shape[0], shape[1] * 8 // bits), "int8"
    if (quantization := _quantization(first, shape, dtype)) is None:
        return False
    tensor.quantization = quantization
    if bits and tensor.data:
        tensor.data, tensor.shape, tensor.dtype = _UnpackedCodes(tensor.data, bits), shape, dtype
        for node in readers:
            node.inputs[0].stored_shape, node.inputs[0].stored_dtype = shape, dtype
    return True


def _scales(node: Node) -> list[Tensor | None]:
    return [value.constant for port, value in ported_inputs(node) if port.role == "quantization"]


def _settings(node: Node) -> object:
    return node.op, node.attributes, _scales(node)


def _quantization(node: Node, shape: Shape, dtype: str) -> Quantization | None:
    scale, zero = stated_numbers(node, SCALE_NAMES), stated_numbers(node, ZERO_POINT_NAMES)
    if not scale or zero is None or (groups := _groups(node, shape)) is None:
        return None
    if len(scale) != element_count(groups.scale_shape(shape)) or len(zero) not in (0, len(scale)):
        return None
    quantization = linear_quantization(scale, zero or (0,), dtype, groups.axis, groups.block_size or None)
    stated = tuple(node.get(f"quant_{end}", node.get(f"weight_quant_{end}")) for end in ("min", "max"))
    narrower = (replace(quantization, bits=bits) for bits in range(2, 8))
    # Codes of 4 bits, say, are often stored one to a byte.
    return next((each for each in narrower if each.code_range == stated), quantization)


def _groups(node: Node, shape: Shape) -> Groups | None:
    axis, blocks, size = (node.attributes.get(name) for name in ("axis", "block_size", "group_size"))
    if node.kind in ("embedding", "dense", "matmul"):
        scales = next((value.constant for port, value in ported_inputs(node) if port.name in SCALE_NAMES), None)
        return groups_of_table(shape, scales.shape or ()) if scales else None
    if isinstance(blocks, list | tuple):
        return groups_of_blocks(shape, blocks)
    if isinstance(size, int) or node.op.endswith("_per_token"):
        return groups_along_rows(shape, size)
    if isinstance(axis, int):
        return Groups(axis % len(shape)) if -len(shape) <= axis < len(shape) else None
    return Groups()


def hide_round_trips(nodes: Sequence[Node], outputs: Iterable[Value]) -> None:
    """Mark as auxiliary the layers that dequantise a weight, and pairs that quantise and at once dequantise a value."""
    quantizers = {node.outputs[0]: node for node in nodes if _rule(node) == "quantize_codes" and node.outputs}
    results = set(outputs)
    for node in nodes:
        if _rule(node) != "dequantize_codes" or node.kind != "dequantize":
            for value in node.inputs if quantizers else ():
                quantizers.pop(value, None)
        elif node.outputs and node.outputs[0].constant:
            node.auxiliary = True
    for node in nodes if quantizers else ():
        source = quantizers.get(node.inputs[0]) if node.inputs and node.inputs[0] not in results else None
        if source and source.operator and not any(port.role for port, v in ported_inputs(source) if not v.constant):
            node.auxiliary = source.auxiliary = True


def _rule(node: Node) -> str:
    return node.operator.rule if node.operator else ""
