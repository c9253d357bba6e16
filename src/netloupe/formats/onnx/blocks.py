"""The weights of ONNX Runtime's MatMulNBits and GatherBlockQuantized: narrow codes with a scale for each block.

The file packs such codes into bytes, and pads each row. The weight is shown by the code, without the padding.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe.formats.onnx.scales import ScaleReader
from netloupe.formats.onnx.wiring import Stored, Wiring, value_at, whole
from netloupe.model import DecodedData, Node, Quantization, RawData, Tensor, TensorData, Value
from netloupe.model.dtypes import bit_width
from netloupe.storage import BytesSource

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_CODE_PORTS = {"matmul_n_bits": 1, "gather_blocks": 0}
"""The input that holds the codes, by the operator's rule."""
_SCALE_PORT, _ZERO_POINT_PORT, _BLOCK_INDEX_PORT = 2, 3, 4
_PACKED_BITS = (2, 4, 8)


class _UnpackedData(TensorData):
    """The first `length` codes of each row of `stride` codes, which lie in bytes with the low bits first."""

    __slots__ = ("_bits", "_length", "_packed", "_stride")

    def __init__(self, packed: TensorData, bits: int, length: int, stride: int) -> None:
        self._packed = packed
        self._bits = bits
        self._length = length
        self._stride = stride

    @property
    def nbytes(self) -> int:
        return self._packed.nbytes

    @property
    def is_seekable(self) -> bool:
        return self._packed.is_seekable

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        per_byte, padding = 8 // self._bits, self._stride - self._length
        first, last = (index + index // self._length * padding for index in (start, start + count - 1))
        skipped, size = first % per_byte, last // per_byte - first // per_byte + 1 if count else 0
        data = self._packed.read(first // per_byte, size).tobytes()
        codes = RawData(BytesSource("codes", data), f"uint{self._bits}").read(0, len(data) * per_byte)[skipped:]
        if not padding or len(data) < size:  # `Tensor` reports a list that is too short
            return codes[: count if len(data) == size else 0]
        wanted = np.arange(start, start + count)
        picked: Array = codes[wanted + wanted // self._length * padding - first]
        return picked


class _Layout(NamedTuple):
    """How a layer reads a stored tensor."""

    shape: tuple[int, ...]
    bits: int = 0
    """The width of a code that is packed into bytes; 0 if the tensor's own type is that of the codes."""
    stride: int = 0
    """The codes in a stored row, with its padding."""
    axis: int = 0
    block_size: int = 0
    scale: Tensor | None = None
    zero_point: Tensor | None = None


class BlockReader:
    """A stored tensor becomes the weight that its first reader makes of it. Any other reading is a view of that."""

    def __init__(self, scales: ScaleReader) -> None:
        self._scales = scales
        self._as_stored: dict[Tensor, Tensor] = {}
        """For each tensor that has been decoded, a view of it as the file has it."""
        self._readings: dict[tuple[Tensor, _Layout], Tensor] = {}

    def decode(self, nodes: Sequence[Node], wiring: Wiring) -> Iterable[Tensor]:
        """Give each layer's inputs, as `Value.constant`, the tensors of codes that it reads. Returns those."""
        decoded: dict[tuple[Node, int], Tensor] = {}
        for node in nodes:
            if node.operator and (port := _CODE_PORTS.get(node.operator.rule)) is not None:
                decoded.update(self._decode_layer(node, port, wiring))
        if self._as_stored:
            self._hand_out(nodes, decoded, wiring)
        return decoded.values()

    def _decode_layer(self, node: Node, port: int, wiring: Wiring) -> dict[tuple[Node, int], Tensor]:
        codes, scale, zero = (wiring.stored(value_at(node.inputs, i)) for i in (port, _SCALE_PORT, _ZERO_POINT_PORT))
        if codes is None or isinstance(self._original(codes.tensor).data, DecodedData):
            return {}
        dtype = self._original(codes.tensor).dtype
        layout = _matrix_layout(node, codes, dtype) if port else _table_layout(node, codes, dtype)
        if layout is None:
            return {}
        decoded = {}
        blocks = list(layout.shape)
        blocks[layout.axis] = -(-blocks[layout.axis] // layout.block_size)
        zero_point = zero and zero.tensor
        if zero and layout.bits and self._original(zero.tensor).dtype == "uint8":
            zero_point = self._packed_zero_points(zero, tuple(blocks), layout.bits)
            decoded.update({(node, _ZERO_POINT_PORT): zero_point} if zero_point else {})
        fits = zero_point.size == math.prod(blocks) if zero_point else not value_at(node.inputs, _ZERO_POINT_PORT)
        has_own_order = value_at(node.inputs, _BLOCK_INDEX_PORT) or node.attributes.get("weight_prepacked")
        counts = (math.prod(blocks), 1) if str(dtype).startswith("float") else (math.prod(blocks),)
        if scale and scale.tensor.size in counts and fits and not has_own_order:
            layout = layout._replace(scale=scale.tensor, zero_point=zero_point)
        return {**decoded, (node, port): self._reading(codes.tensor, layout)}

    def _packed_zero_points(self, zero: Stored, shape: tuple[int, ...], bits: int) -> Tensor | None:
        """They are packed as the codes are, and each row fills whole bytes."""
        row_bytes = -(-shape[-1] * bits // 8)
        if math.prod(zero.shape) != math.prod(shape[:-1]) * row_bytes or isinstance(zero.tensor.data, DecodedData):
            return None
        return self._reading(zero.tensor, _Layout(shape, bits, row_bytes * 8 // bits))

    def _original(self, tensor: Tensor) -> Tensor:
        return self._as_stored.get(tensor, tensor)

    def _reading(self, tensor: Tensor, layout: _Layout) -> Tensor:
        if (tensor, layout) not in self._readings:
            is_taken = tensor in self._as_stored or tensor.quantization is not None
            if not is_taken:
                self._as_stored[tensor] = _view(tensor, tensor)
            original = self._as_stored.setdefault(tensor, tensor)
            weight = self._readings[tensor, layout] = _view(original, tensor) if is_taken else tensor
            weight.shape, weight.stated_bytes = layout.shape, original.nbytes
            if layout.bits:
                weight.dtype = f"uint{layout.bits}"
            if layout.bits and original.data and (layout.bits, layout.stride) != (8, layout.shape[-1]):
                weight.data = _UnpackedData(original.data, layout.bits, layout.shape[-1], layout.stride)
            weight.quantization = self._quantization(layout, weight.dtype)
        return self._readings[tensor, layout]

    def _quantization(self, layout: _Layout, dtype: str | None) -> Quantization | None:
        scale = self._scales.read(layout.scale) if layout.scale else None
        middle = 2 ** (layout.bits - 1) if layout.bits else 0
        zero = self._scales.read(layout.zero_point) if layout.zero_point else (middle,)
        if scale is None or zero is None:
            return None
        is_signed = not str(dtype).startswith("u")
        return Quantization(scale, zero, layout.axis, layout.block_size, bit_width(dtype) or 8, is_signed)

    def _hand_out(self, nodes: Sequence[Node], decoded: dict[tuple[Node, int], Tensor], wiring: Wiring) -> None:
        """Layers that know nothing of blocks, such as the Reshape of a tied table, still read the bytes."""
        computed: dict[Value, list[Tensor]] = {}
        for node in nodes:
            if node.kind == "constant" and node.stored_weights:
                node.stored_weights = [self._original(tensor) for tensor in node.stored_weights]
            inputs = list(node.inputs)
            for index, value in enumerate(inputs if not node.subgraphs else ()):
                weight = decoded.get((node, index)) or (value.constant and self._original(value.constant))
                if weight and value.constant is None:
                    computed.setdefault(value, []).append(weight)
                elif weight is not value.constant:
                    inputs[index] = Value(value.name, value.stored_shape, value.stored_dtype, constant=weight)
            node.inputs = inputs
        for value, weights in computed.items():
            if len(set(weights)) == 1 and len(weights) == len(wiring.readers[value]):
                value.constant, wiring.writers[value].auxiliary = weights[0], True


def _view(original: Tensor, base: Tensor) -> Tensor:
    view = Tensor(original.name, original.shape, original.dtype, original.data, role="constant")
    view.base = base
    return view


def _matrix_layout(node: Node, codes: Stored, dtype: str | None) -> _Layout | None:
    """MatMulNBits has N rows of K codes, each padded to whole blocks."""
    rows, length, block_size = (whole(node.get(name), 0) for name in ("N", "K", "block_size"))
    bits = whole(node.get("bits"), 4)
    if dtype != "uint8" or bits not in _PACKED_BITS or min(rows, length, block_size) < 1:
        return None
    stride = -(-length // block_size) * block_size
    fits = math.prod(codes.shape) * 8 == rows * stride * bits
    return _Layout((rows, length), bits, stride, 1, block_size) if fits else None


def _table_layout(node: Node, codes: Stored, dtype: str | None) -> _Layout | None:
    """GatherBlockQuantized has codes of a narrow type, or bytes that hold codes along the last axis."""
    shape, axis = codes.shape, whole(node.get("quantize_axis"), 1)
    bits = whole(node.get("bits"), 4) if dtype == "uint8" else 0
    if not -len(shape) <= axis < len(shape) or 0 in shape or (bit_width(dtype) or 32) > 8:
        return None
    if dtype == "uint8":
        if bits not in _PACKED_BITS:
            return None
        shape = (*shape[:-1], shape[-1] * 8 // bits)
    block_size = whole(node.get("block_size"), 128) or shape[axis]
    return _Layout(shape, bits, shape[-1], axis % len(shape), block_size) if block_size > 0 else None
