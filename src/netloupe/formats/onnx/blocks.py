"""The weights of ONNX Runtime's MatMulNBits, QMoE and similar layers: low-bit codes with a scale for each block.

The file packs these codes into bytes and pads each row. We show the weight with one element per code, without the
padding.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from netloupe.formats.onnx.packed_layouts import PACKED, Layout, Packed
from netloupe.formats.onnx.scales import ScaleReader
from netloupe.formats.onnx.wiring import Stored, Wiring, value_at
from netloupe.model import DecodedData, Node, Quantization, RawData, Tensor, TensorData, Value
from netloupe.model.dtypes import bit_width, reading_dtype
from netloupe.storage import BytesSource

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_BLOCK_INDEX_PORT = 4


class _UnpackedData(TensorData):
    """The codes of each row without its padding, from the bytes that they are packed into."""

    __slots__ = ("_layout", "_packed")

    def __init__(self, packed: TensorData, layout: Layout) -> None:
        self._packed = packed
        self._layout = layout

    @property
    def nbytes(self) -> int:
        return self._packed.nbytes

    @property
    def is_seekable(self) -> bool:
        return self._packed.is_seekable

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        bits, length = self._layout.bits, self._layout.shape[-1]
        # This many codes fill a whole number of bytes.
        padding, group = self._layout.stride - length, 8 // math.gcd(8, bits)
        first, last = (index + index // length * padding for index in (start, start + count - 1))
        begin = first // group * group * bits // 8
        size = -(-(last + 1) * bits // 8) - begin if count else 0
        data = self._packed.read(begin, size).tobytes()
        codes = _unpacked(data, self._layout)[first % group :]
        if not padding or len(data) < size:  # `Tensor` reports a list that is too short
            return codes[: count if len(data) == size else 0]
        wanted = np.arange(start, start + count)
        picked: Array = codes[wanted + wanted // length * padding - first]
        return picked


def _unpacked(data: bytes, layout: Layout) -> Array:
    import numpy as np

    count, dtype, stored = len(data) * 8 // layout.bits, _code_type(layout), np.frombuffer(data, np.uint8)
    if 8 % layout.bits:  # codes that cross byte boundaries
        digits = np.unpackbits(stored, bitorder="little")[: count * layout.bits].reshape(count, layout.bits)
        return np.packbits(digits, axis=1, bitorder="little")[:, 0].astype(reading_dtype(dtype))
    if layout.is_high_first:
        data = (stored << 4 | stored >> 4).tobytes()
    return RawData(BytesSource("codes", data), dtype).read(0, count)


def _code_type(layout: Layout) -> str:
    return layout.dtype or f"uint{layout.bits}"


class BlockReader:
    """Decodes block-quantised weights.

    A stored tensor takes the layout of the first layer that reads it. A layer that reads it differently gets a view.
    """

    def __init__(self, scales: ScaleReader) -> None:
        self._scales = scales
        self._as_stored: dict[Tensor, Tensor] = {}
        """For each decoded tensor, a view of it with the shape and type that the file stores."""
        self._readings: dict[tuple[Tensor, Layout], Tensor] = {}

    def decode(self, nodes: Sequence[Node], wiring: Wiring) -> Iterable[Tensor]:
        """Set `Value.constant` of each packed input to its decoded tensor, and return the decoded tensors."""
        decoded: dict[tuple[Node, int], Tensor] = {}
        for node in nodes:
            for packed in PACKED.get(node.operator.rule, ()) if node.operator else ():
                decoded.update(self._decode_weight(node, packed, wiring))
        if self._as_stored:
            self._assign_inputs(nodes, decoded, wiring)
        return decoded.values()

    def _decode_weight(self, node: Node, packed: Packed, wiring: Wiring) -> dict[tuple[Node, int], Tensor]:
        zero_value = None if packed.zero_point is None else value_at(node.inputs, packed.zero_point)
        codes, scale = (wiring.stored(value_at(node.inputs, port)) for port in (packed.codes, packed.scale))
        if codes is None or isinstance(self._original(codes.tensor).data, DecodedData):
            return {}
        dtype, zero = self._original(codes.tensor).dtype, wiring.stored(zero_value)
        layout = packed.layout(node, codes, dtype, scale)
        if layout is None:
            return {}
        decoded = {}
        blocks = list(layout.shape)
        blocks[layout.axis] = -(-blocks[layout.axis] // layout.block_size) if layout.block_size else 0
        zero_point = zero and zero.tensor
        if zero and packed.zero_point and layout.bits and self._original(zero.tensor).dtype == "uint8":
            # With one block a row, QMoE packs the zero points of an expert's rows together.
            is_by_row = len(zero.shape) == 2 < len(blocks) and blocks[-1] == 1 and layout.axis == 2
            zero_point = self._packed_zero_points(zero, tuple(blocks[:-1] if is_by_row else blocks), layout)
            decoded.update({(node, packed.zero_point): zero_point} if zero_point else {})
        fits = zero_point.size == math.prod(blocks) if zero_point else not zero_value
        has_block_indices = packed.zero_point == 3 and value_at(node.inputs, _BLOCK_INDEX_PORT)
        has_own_order = has_block_indices or node.attributes.get("weight_prepacked")
        counts = (math.prod(blocks), 1) if str(dtype).startswith("float") else (math.prod(blocks),)
        if layout.block_size and scale and scale.tensor.size in counts and fits and not has_own_order:
            layout = layout._replace(scale=scale.tensor, zero_point=zero_point)
        return {**decoded, (node, packed.codes): self._reading(codes.tensor, layout)}

    def _packed_zero_points(self, zero: Stored, shape: tuple[int, ...], codes: Layout) -> Tensor | None:
        """Unpack zero points that are packed like the codes, with each row padded to whole bytes."""
        row_bytes = -(-shape[-1] * codes.bits // 8)
        if math.prod(zero.shape) != math.prod(shape[:-1]) * row_bytes or isinstance(zero.tensor.data, DecodedData):
            return None
        stride, rest = divmod(row_bytes * 8, codes.bits)
        return None if rest else self._reading(zero.tensor, Layout(shape, codes.bits, stride, dtype=codes.dtype))

    def _original(self, tensor: Tensor) -> Tensor:
        return self._as_stored.get(tensor, tensor)

    def _reading(self, tensor: Tensor, layout: Layout) -> Tensor:
        if (tensor, layout) not in self._readings:
            is_taken = tensor in self._as_stored or tensor.quantization is not None
            if not is_taken:
                self._as_stored[tensor] = _view(tensor, tensor)
            original = self._as_stored.setdefault(tensor, tensor)
            weight = self._readings[tensor, layout] = _view(original, tensor) if is_taken else tensor
            weight.shape, weight.stated_bytes = layout.shape, original.nbytes
            if layout.bits:
                weight.dtype = _code_type(layout)
            if layout.bits and original.data and (layout.bits, layout.stride) != (8, layout.shape[-1]):
                weight.data = _UnpackedData(original.data, layout)
            weight.quantization = self._quantization(layout, weight.dtype)
        return self._readings[tensor, layout]

    def _quantization(self, layout: Layout, dtype: str | None) -> Quantization | None:
        scale = self._scales.read(layout.scale) if layout.scale else None
        middle = 2 ** (layout.bits - 1) if layout.bits else 0
        zero = self._scales.read(layout.zero_point) if layout.zero_point else (middle,)
        if scale is None or zero is None:
            return None
        bits, is_signed = layout.bits or bit_width(dtype) or 8, not str(dtype).startswith("u")
        return Quantization(scale, zero, layout.axis, layout.block_size, bits, is_signed)

    def _assign_inputs(self, nodes: Sequence[Node], decoded: dict[tuple[Node, int], Tensor], wiring: Wiring) -> None:
        """Give each layer its decoded weights.

        Other readers, such as the Reshape of a tied table, keep the raw bytes.
        """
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
