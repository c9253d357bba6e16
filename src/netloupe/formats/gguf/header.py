"""What a GGUF file holds before its tensors' values: metadata, then the tensors' descriptions."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.formats.arrays import checked_shape
from netloupe.storage import Source
from netloupe.wire.cursor import Cursor

_NUMBER_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_DEFAULT_ALIGNMENT = 32
_ITEMS_KEPT = 8


class Items(NamedTuple):
    """An array. A vocabulary has hundreds of thousands of items, so only the first are kept."""

    first: list[Any]
    length: int


class Description(NamedTuple):
    name: str
    shape: tuple[int, ...]
    """Outermost first, which is the reverse of the file's order."""
    type: int
    offset: int


class Header:
    def __init__(self, source: Source) -> None:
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
        self.metadata = dict(self._entry() for _ in self._counted(entry_count))
        self.tensors = [self._description(index) for index in range(tensor_count)]
        self.alignment = self.metadata.get("general.alignment", _DEFAULT_ALIGNMENT)
        if type(self.alignment) is not int or self.alignment < 1:
            raise cursor.error("general.alignment is no positive number. The file is damaged.")
        self.data_start = cursor.position + -cursor.position % self.alignment

    def _counted(self, count: int) -> range:
        budget.spend(3 * count, f"{self._cursor.source.name}: {self._cursor.what}")
        return range(count)

    def _text(self) -> str:
        cursor = self._cursor
        length = cursor.number("Q")
        if cursor.position + length > limits.TEXT_BYTES.most:
            cursor.source.require(cursor.position, length, cursor.what)
            limits.TEXT_BYTES.check(cursor.position + length, f"{cursor.source.name}: {cursor.what}")
        if length >= budget.TEXT_BYTES:
            cursor.source.require(cursor.position, length, cursor.what)
            budget.spend(length // budget.TEXT_BYTES, cursor.source.name)
        return cursor.take(length).decode("utf-8", "replace")

    def _entry(self) -> tuple[str, Any]:
        self._cursor.what = "the name of a metadata entry"
        key = self._text()
        self._cursor.what = f"metadata {key[:80]}"
        return key, self._value(self._cursor.number("I"), 0)

    def _value(self, kind: int, depth: int) -> Any:
        if kind in _NUMBER_CODES:
            return self._cursor.number(_NUMBER_CODES[kind])
        if kind == _STRING:
            return self._text()
        if kind == _ARRAY:
            return self._array(depth + 1)
        raise self._cursor.error(f"{self._cursor.what} has the unknown type {kind}. The file is damaged.")

    def _array(self, depth: int) -> Items:
        cursor = self._cursor
        limits.NESTING.check(depth, f"{cursor.source.name}: {cursor.what}")
        kind, length = cursor.number("I"), cursor.number("Q")
        first = [self._value(kind, depth) for _ in self._counted(min(length, _ITEMS_KEPT))]
        if kind in _NUMBER_CODES:
            cursor.skip((length - len(first)) * struct.calcsize(f"<{_NUMBER_CODES[kind]}"))
        else:
            for _ in self._counted(length - len(first)):
                self._value(kind, depth)
        return Items(first, length)

    def _description(self, index: int) -> Description:
        cursor = self._cursor
        cursor.what = f"the description of tensor {index:,}"
        name, rank = self._text(), cursor.number("I")
        place = f"{cursor.source.name}: tensor {name[:80]}"
        limits.RANK.check(rank, place)
        shape = checked_shape([cursor.number("Q") for _ in self._counted(rank)][::-1], place)
        return Description(name, shape, cursor.number("I"), cursor.number("Q"))
