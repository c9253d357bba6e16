"""FlexBuffers, the form of FlatBuffers that describes itself, as plain Python values."""

from __future__ import annotations

import struct
from typing import Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.storage import Source

_NULL, _INT, _UINT, _FLOAT, _KEY, _STRING, _INDIRECT_INT, _INDIRECT_UINT, _INDIRECT_FLOAT, _MAP, _VECTOR = range(11)
_BLOB, _BOOL, _BOOL_VECTOR = 25, 26, 36
_TYPED_VECTORS = {11: _INT, 12: _UINT, 13: _FLOAT, 14: _KEY, 15: _KEY, _BOOL_VECTOR: _BOOL}
_FIXED_VECTORS = range(16, 25)  # of 2, 3 and 4 elements, each of int, uint and float
_FLOATS = {2: "<e", 4: "<f", 8: "<d"}
_WIDTHS = (1, 2, 4, 8)
# Values may be shared, so a few bytes can describe a huge tree.
_VALUES_PER_BYTE = 2
_TEXT_BYTES_PER_VALUE = 32


def decode(source: Source) -> Any:
    """Decode a FlexBuffer, or raise ModelError. Blobs, and strings that are not UTF-8, are returned as bytes."""
    limits.TEXT_BYTES.check(source.size, source.name)
    return _Decoder(source.read(), source.name).root()


class _Decoder:
    def __init__(self, data: bytes, name: str) -> None:
        self.data = data
        self.name = name
        self.allowance = len(data) * _VALUES_PER_BYTE

    def fail(self, position: int, cause: str) -> ModelError:
        return ModelError(f"{self.name}: no valid FlexBuffer: {cause} at byte {position:,}")

    def spend(self, values: int, position: int) -> None:
        budget.spend(2 * values, self.name)
        self.allowance -= values
        if self.allowance < 0:
            raise self.fail(position, "far more values than bytes")

    def take(self, position: int, length: int) -> bytes:
        if position < 0 or position + length > len(self.data):
            raise self.fail(position, "a value outside the data")
        return self.data[position : position + length]

    def uint(self, position: int, width: int) -> int:
        return int.from_bytes(self.take(position, width), "little")

    def width(self, position: int, size: int) -> int:
        width = self.uint(position, size)
        if width not in _WIDTHS:
            raise self.fail(position, f"a width of {width} bytes")
        return width

    def root(self) -> Any:
        end = len(self.data)
        width, packed = self.width(end - 1, 1), self.uint(end - 2, 1)
        return self.value(end - 2 - width, width, packed >> 2, _WIDTHS[packed & 3], 0)

    def value(self, position: int, slot_width: int, kind: int, width: int, depth: int) -> Any:
        """Decode the `slot_width` bytes at `position`: a value, or the distance back to elements of `width` bytes."""
        self.spend(1, position)
        if kind <= _FLOAT or kind == _BOOL:
            return self.scalar(position, slot_width, kind)
        start = position - self.uint(position, slot_width)
        if _INDIRECT_INT <= kind <= _INDIRECT_FLOAT:
            return self.scalar(start, width, kind - _INDIRECT_INT + _INT)
        if kind in (_KEY, _STRING, _BLOB):
            return self.text(start, width, kind)
        limits.NESTING.check(depth, self.name)
        if kind == _MAP:
            keys_at = start - 3 * width
            key_width = self.width(keys_at + width, width)
            keys = self.vector(keys_at - self.uint(keys_at, width), key_width, 14, depth)
            values = self.vector(start, width, _VECTOR, depth)
            if len(keys) != len(values):
                raise self.fail(start, f"{len(keys)} keys for {len(values)} values")
            return dict(zip(map(str, keys), values, strict=True))
        return self.vector(start, width, kind, depth)

    def scalar(self, position: int, width: int, kind: int) -> Any:
        data = self.take(position, width)
        if kind == _FLOAT:
            if width not in _FLOATS:
                raise self.fail(position, "a float of one byte")
            return struct.unpack(_FLOATS[width], data)[0]
        number = int.from_bytes(data, "little", signed=kind == _INT)
        return None if kind == _NULL else bool(number) if kind == _BOOL else number

    def text(self, start: int, width: int, kind: int) -> str | bytes:
        length = self.data.find(b"\0", max(start, 0)) - start if kind == _KEY else self.uint(start - width, width)
        if length < 0:
            raise self.fail(start, "a key without an end")
        data = self.take(start, length)
        self.spend(length // _TEXT_BYTES_PER_VALUE, start)
        try:
            return data if kind == _BLOB else data.decode("utf-8")
        except UnicodeDecodeError:
            return data

    def vector(self, start: int, width: int, kind: int, depth: int) -> list[Any]:
        if kind in _FIXED_VECTORS:
            extra, element = divmod(kind - _FIXED_VECTORS.start, 3)
            return [self.scalar(start + index * width, width, _INT + element) for index in range(2 + extra)]
        if kind != _VECTOR and kind not in _TYPED_VECTORS:
            raise self.fail(start, f"the unknown type {kind}")
        count = self.uint(start - width, width)
        self.take(start, count * width)
        types = self.take(start + count * width, count) if kind == _VECTOR else [_TYPED_VECTORS[kind] << 2] * count
        return [
            self.value(start + index * width, width, packed >> 2, _WIDTHS[packed & 3], depth + 1)
            for index, packed in enumerate(types)
        ]
