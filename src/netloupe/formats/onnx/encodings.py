"""The ways in which a TensorProto holds its elements."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.model import RawData, Tensor, TensorData
from netloupe.model.dtypes import bit_width, from_bits
from netloupe.storage import BytesSource, Source
from netloupe.wire.protobuf import BYTES, Message

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_STRUCT_CODES = {
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}
_STRING_DATA = 6
_VARINT_CHUNK = 2**20


class PackedData(RawData):
    """Contiguous little-endian elements: raw data, external data, and packed float or double fields."""

    __slots__ = ("dtype", "source")

    def __init__(self, source: Source, dtype: str) -> None:
        super().__init__(source, dtype)
        self.source = source
        self.dtype = dtype

    def read(self, start: int, count: int) -> Array:
        if bit_width(self.dtype) != 6:
            return super().read(start, count)
        import numpy as np

        # Four elements share three bytes.
        first, last = start // 4 * 3, min(-(-(start + count) // 4) * 3, self.source.size)
        data = self.source.read(first, last - first, "a tensor")
        groups = np.frombuffer(data + bytes(-len(data) % 3), np.uint8).reshape(-1, 3).astype(np.uint32)
        words = groups[:, 0] | groups[:, 1] << 8 | groups[:, 2] << 16
        codes = (words[:, None] >> np.arange(0, 24, 6, dtype=np.uint32) & 63).astype(np.uint8).ravel()
        return from_bits(codes[start % 4 : start % 4 + count], self.dtype)


class ListedData(TensorData):
    """Elements in a repeated field: varints, strings, or floats that are not in one run."""

    __slots__ = ("_dtype", "_field", "_nbytes", "_source", "_span")

    def __init__(self, message: Message, field: int, dtype: str) -> None:
        self._source, self._span = message.source, (message.start, message.end)
        self._field = field
        self._dtype = dtype
        self._nbytes = sum(
            end - start if end else max(1, -(-start.bit_length() // 7))  # a lone varint has its value, and no end
            for _, start, end in message.fields.get(field, ())
        )

    @property
    def nbytes(self) -> int:
        return self._nbytes

    @property
    def is_seekable(self) -> bool:
        return False

    def is_short_of(self, count: int) -> bool:
        """Whether a small list of varints is known to hold too few elements."""
        bits = bit_width(self._dtype) or 8
        return not fixed_width(self._dtype) and bits >= 8 and self._nbytes < 2**16 and len(self.integers()) < count

    def integers(self) -> list[int]:
        return Message(self._source, *self._span).integers(self._field)

    def numbers(self, count: int) -> tuple[float, ...]:
        """The first elements, read without NumPy for common types, since shapes need them before the first picture."""
        code = _STRUCT_CODES.get(self._dtype)
        if code is None or self._nbytes >= 2**16:
            return super().numbers(count)
        message, size = Message(self._source, *self._span), struct.calcsize(code)
        if fixed_width(self._dtype):
            data = b"".join(message.read(*span) for span in message.fixed_ranges(self._field, size))
        else:  # each varint holds the bits of one element
            data = b"".join((bits % 256**size).to_bytes(size, "little") for bits in self.integers()[:count])
        return struct.unpack_from(f"<{min(count, len(data) // size)}{code}", data)

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        limits.DECODED_BYTES.check(self._nbytes * 8, f"{self._source.name}: byte {self._span[0]:,}")
        message = Message(self._source, *self._span)
        if self._field == _STRING_DATA:
            return np.array(message.strings(self._field)[start : start + count], dtype=object)
        bits = bit_width(self._dtype) or 8
        if width := fixed_width(self._dtype):
            data = b"".join(message.read(*span) for span in message.fixed_ranges(self._field, width))
        else:
            # Each varint holds the bits of one element, or one byte that several narrow elements share.
            data = _varints(message, self._field, f"<u{max(1, bits // 8)}").tobytes()
        if bits == 6:
            return from_bits(np.frombuffer(data, np.uint8) & 63, self._dtype)[start : start + count]
        count = max(0, min(count, len(data) * 8 // bits - start))
        return RawData(BytesSource(self._source.name, data), self._dtype).read(start if count else 0, count)


def fixed_width(dtype: str) -> int | None:
    """The size in bytes of a list item; `None` for the types that are listed as varints."""
    return {"float32": 4, "complex64": 4, "float64": 8, "complex128": 8}.get(dtype)


def _varints(message: Message, field: int, dtype: str) -> Array:
    import numpy as np

    occurrences = message.fields.get(field, [])
    if len(occurrences) != 1 or occurrences[0][0] != BYTES:
        return np.array(message.integers(field), np.int64).astype(dtype)
    _, position, end = occurrences[0]
    parts = [np.empty(0, dtype)]
    while position < end:
        data = np.frombuffer(message.read(position, min(end, position + _VARINT_CHUNK)), np.uint8)
        lasts = np.flatnonzero(data < 128)
        lengths = np.diff(lasts, prepend=-1)
        if not lasts.size or lengths.max() > 10:
            raise ModelError(f"{message.source.name}: byte {position:,}: a number does not end. The file is damaged.")
        values = np.zeros(lasts.size, np.uint64)
        for step in range(int(lengths.max())):
            longer = lengths > step
            values[longer] |= (data[(lasts - lengths + 1)[longer] + step] & 127).astype(np.uint64) << np.uint64(
                7 * step
            )
        parts.append(values.astype(dtype))
        position += int(lasts[-1]) + 1
    return np.concatenate(parts)


def plain_numbers(tensor: Tensor) -> tuple[float, ...] | None:
    """The elements of a small tensor of a common type, read without NumPy."""
    data, size = tensor.data, tensor.size or 0
    if tensor.dtype not in _STRUCT_CODES or data is None or data.nbytes >= 2**16:
        return None
    numbers = data.numbers(size)
    return numbers if len(numbers) == size else None
