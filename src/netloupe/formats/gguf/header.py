"""What a GGUF file holds before its tensors' values: metadata, then the tensors' descriptions."""

from __future__ import annotations

import math
import struct
from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.formats.arrays import checked_shape
from netloupe.formats.gguf.types import ELEMENT_TYPES
from netloupe.storage import Source
from netloupe.wire.cursor import Cursor

_NUMBER_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
TYPE_NAMES = (
    *("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "bool"),
    *("string", "array", "uint64", "int64", "float64"),
)
"""The types of metadata values, by their numbers."""
_STRING, _ARRAY = 8, 9
_DEFAULT_ALIGNMENT = 32
_ITEMS_KEPT = 8
_LAYER_ITEMS_KEPT = 1024
"""Most items kept of an attention or feed-forward array, which has an item for each layer."""


class Items(NamedTuple):
    """A metadata array. A vocabulary has hundreds of thousands of items, so only the first few are kept."""

    type: int
    first: list[Any]
    length: int


class Entry(NamedTuple):
    key: bytes
    type: int
    value: Any


class Description(NamedTuple):
    stored_name: bytes
    shape: tuple[int, ...]
    """The shape, outermost axis first, which is the reverse of the file's order."""
    type: int
    offset: int

    @property
    def name(self) -> str:
        return as_text(self.stored_name)

    @property
    def row_length(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def nbytes(self) -> int | None:
        """The size in bytes; `None` if the type is unknown, or if the rows are not whole blocks."""
        type = ELEMENT_TYPES.get(self.type)
        if type is None or self.row_length % type.block_length:
            return None
        return math.prod(self.shape) // type.block_length * type.block_bytes


def as_text(stored: bytes) -> str:
    return stored.decode("utf-8", "replace")


class Header:
    def __init__(self, source: Source) -> None:
        self.source = source
        cursor = self._cursor = Cursor(source)
        cursor.what = "its header"
        if cursor.take(4) != b"GGUF":
            raise cursor.error("it does not start as a GGUF file does")
        version = cursor.take(4)
        self.is_big_endian = version.startswith(b"\0\0")
        cursor.byte_order = ">" if self.is_big_endian else "<"
        self.version = int.from_bytes(version, "big" if self.is_big_endian else "little")
        if self.version not in (2, 3):
            raise cursor.error(f"GGUF version {self.version} can't be read, only 2 and 3. Convert the model again.")
        tensor_count, entry_count = cursor.number("Q"), cursor.number("Q")
        limits.TENSORS.check(tensor_count, f"{source.name}: its header")
        budget.spend(budget.RECORD * entry_count, source.name)
        self.entries = [self._entry() for _ in self._counted(entry_count)]
        self.metadata = {as_text(entry.key): entry for entry in self.entries}
        self.tensors = [self._description(index) for index in range(tensor_count)]
        stated = self.integer("general.alignment") if "general.alignment" in self.metadata else _DEFAULT_ALIGNMENT
        self.alignment = max(stated or 0, 0)
        """The data alignment; 0 if the file states no usable one, in which case the values' offsets are unknown."""
        self.data_start = self.padded(cursor.position)

    def integer(self, key: str) -> int | None:
        """A metadata value, if there is one and it is an integer of any width."""
        entry = self.metadata.get(key)
        return entry.value if entry and type(entry.value) is int else None

    def padded(self, length: int) -> int:
        return length + -length % (self.alignment or 1)

    def data_end(self) -> int | None:
        """Where the last tensor ends, without its padding; `None` if that is unknown."""
        last = max(reversed(self.tensors), key=lambda tensor: tensor.offset, default=None)
        if last is None:
            return self.data_start
        return None if last.nbytes is None or not self.alignment else self.data_start + last.offset + last.nbytes

    def _counted(self, count: int) -> range:
        budget.spend(3 * count, f"{self._cursor.source.name}: {self._cursor.what}")
        return range(count)

    def _string(self) -> bytes:
        cursor = self._cursor
        length = cursor.number("Q")
        if cursor.position + length > limits.TEXT_BYTES.most:
            cursor.source.require(cursor.position, length, cursor.what)
            limits.TEXT_BYTES.check(cursor.position + length, f"{cursor.source.name}: {cursor.what}")
        if length >= budget.TEXT_BYTES:
            cursor.source.require(cursor.position, length, cursor.what)
            budget.spend(length // budget.TEXT_BYTES, cursor.source.name)
        return cursor.take(length)

    def _entry(self) -> Entry:
        self._cursor.what = "the name of a metadata entry"
        key = self._string()
        self._cursor.what = f"metadata {as_text(key[:80])}"
        kind = self._cursor.number("I")
        if kind == _ARRAY and (b".attention." in key or key.endswith(b".feed_forward_length")):
            return Entry(key, kind, self._array(1, _LAYER_ITEMS_KEPT))
        return Entry(key, kind, self._value(kind, 0))

    def _value(self, kind: int, depth: int) -> Any:
        if kind in _NUMBER_CODES:
            return self._cursor.number(_NUMBER_CODES[kind])
        if kind == _STRING:
            return as_text(self._string())
        if kind == _ARRAY:
            return self._array(depth + 1)
        raise self._cursor.error(f"{self._cursor.what} has the unknown type {kind}. The file is damaged.")

    def _array(self, depth: int, kept: int = _ITEMS_KEPT) -> Items:
        cursor = self._cursor
        limits.NESTING.check(depth, f"{cursor.source.name}: {cursor.what}")
        kind, length = cursor.number("I"), cursor.number("Q")
        first = [self._value(kind, depth) for _ in self._counted(min(length, kept))]
        if kind in _NUMBER_CODES:
            cursor.skip((length - len(first)) * struct.calcsize(f"<{_NUMBER_CODES[kind]}"))
        else:
            for _ in self._counted(length - len(first)):
                self._value(kind, depth)
        return Items(kind, first, length)

    def _description(self, index: int) -> Description:
        cursor = self._cursor
        cursor.what = f"the description of tensor {index:,}"
        name, rank = self._string(), cursor.number("I")
        place = f"{cursor.source.name}: tensor {as_text(name[:80])}"
        limits.RANK.check(rank, place)
        shape = checked_shape([cursor.number("Q") for _ in self._counted(rank)][::-1], place)
        return Description(name, shape, cursor.number("I"), cursor.number("Q"))
