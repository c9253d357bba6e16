"""FlatBuffers without a schema. Fields are accessed by slot number, and only the pages that are used are read."""

from __future__ import annotations

import struct
from typing import Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.storage import Source

_PAGE_BITS = 14
_PAGE = 2**_PAGE_BITS
_PAGES_KEPT = 1024
_SHORT_TEXT = 128
_SCALARS = {code: struct.Struct(f"<{code}") for code in "?bBhHiIqQfd"}
_OFFSET = _SCALARS["I"]

# Objects may be shared, so a small file can describe a huge tree. To bound the work, visiting an object spends its size
# from an allowance, and each newly read page adds a few times its own size to it.
_EARNED_PER_BYTE = 8
_TABLE_COST = 24


class FlatBuffer:
    """A FlatBuffer that one thread is reading. Data that must outlive the reading is returned as a `Source`."""

    __slots__ = ("_allowance", "_pages", "_seen", "_vtables", "source")

    def __init__(self, source: Source) -> None:
        self.source = source
        self._pages: dict[int, bytes] = {}
        self._seen: set[int] = set()
        self._vtables: dict[int, tuple[int, ...]] = {}
        self._allowance = limits.MIB

    def root(self) -> Table:
        return Table(self, self.scalar(0, _OFFSET, "its root"), "its root table")

    def scalar(self, position: int, form: struct.Struct, what: str) -> Any:
        try:
            return form.unpack_from(self._pages[position >> _PAGE_BITS], position & _PAGE - 1)[0]
        except (KeyError, struct.error):
            return form.unpack(self.read(position, form.size, what))[0]

    def read(self, position: int, length: int, what: str) -> bytes:
        index, start = divmod(position, _PAGE)
        page = self._pages.get(index)
        if page is None or start + length > len(page):
            self.source.require(position, length, what)
            self._earn(range(index, (position + length - 1 >> _PAGE_BITS) + 1))
            if start + length > _PAGE:
                return self.source.fetch(position, length)
            if len(self._pages) >= _PAGES_KEPT:
                self._pages.clear()
            page = self._pages[index] = self.source.fetch(index * _PAGE, min(_PAGE, self.source.size - index * _PAGE))
        return page[start : start + length]

    def _earn(self, pages: range) -> None:
        known = len(self._seen)
        self._seen.update(pages)
        self._allowance += (len(self._seen) - known) * _PAGE * _EARNED_PER_BYTE

    def spend(self, cost: int, what: str) -> None:
        self._allowance -= cost
        if self._allowance < 0:
            raise self.damaged(what, "is part of a structure that repeats itself far beyond the file's size")

    def damaged(self, what: str, cause: str) -> ModelError:
        return ModelError(f"{self.source.name}: {what} {cause}. The file is damaged.")

    def vtable(self, position: int, what: str) -> tuple[int, ...]:
        """Each slot's offset from its table; 0 for one that is absent."""
        offsets = self._vtables.get(position)
        if offsets is None:
            size = self.scalar(position, _SCALARS["H"], what)
            if size < 4 or size % 2:
                raise self.damaged(what, f"has no valid list of fields at byte {position:,}")
            data = self.read(position + 4, size - 4, what)
            self.spend(size, what)
            budget.spend(size // budget.NUMBERS, self.source.name)
            offsets = self._vtables[position] = struct.unpack(f"<{size // 2 - 2}H", data)
        return offsets

    def vector(self, position: int, code: str, what: str) -> tuple[Any, ...]:
        count, width = self.scalar(position, _OFFSET, what), _SCALARS[code].size
        if count >= budget.NUMBERS:
            self.source.require(position + 4, count * width, what)
            budget.spend(count // budget.NUMBERS, self.source.name)
        data = self.read(position + 4, count * width, what)
        self.spend(len(data), what)
        return struct.unpack(f"<{count}{code}", data)

    def string(self, position: int, what: str) -> str:
        length = self.scalar(position, _OFFSET, what)
        if length >= _SHORT_TEXT:
            self.source.require(position + 4, length, what)
            limits.TEXT_BYTES.check(length, f"{self.source.name}: {what}")
            budget.spend(length // budget.TEXT_BYTES, self.source.name)
        data = self.read(position + 4, length, what)
        self.spend(length // 4, what)  # writers do share names
        return data.decode("utf-8", "backslashreplace")


class Table:
    """A FlatBuffers table. `what` names it in messages. A `code` is a format letter of the `struct` module."""

    __slots__ = ("_offsets", "_position", "buffer", "what")

    def __init__(self, buffer: FlatBuffer, position: int, what: str) -> None:
        self.buffer = buffer
        self.what = what
        self._position = position
        self._offsets = buffer.vtable(position - buffer.scalar(position, _SCALARS["i"], what), what)
        buffer.spend(_TABLE_COST, what)
        budget.spend(budget.RECORD, buffer.source.name)

    @property
    def place(self) -> str:
        return f"{self.buffer.source.name}: {self.what}"

    @property
    def slot_count(self) -> int:
        return len(self._offsets)

    def has(self, slot: int) -> bool:
        return slot < len(self._offsets) and self._offsets[slot] != 0

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        if slot < len(self._offsets) and (offset := self._offsets[slot]):
            return self.buffer.scalar(self._position + offset, _SCALARS[code], self.what)
        return default

    def _target(self, slot: int, form: struct.Struct = _OFFSET) -> int:
        """The position that a reference points to; 0 if it is absent."""
        if slot < len(self._offsets) and (offset := self._offsets[slot]):
            position = self._position + offset
            distance: int = self.buffer.scalar(position, form, self.what)
            return position + distance
        return 0

    def _targets(self, slot: int) -> list[int]:
        start = self._target(slot)
        distances = self.buffer.vector(start, "I", self.what) if start else ()
        budget.spend(2 * len(distances), self.buffer.source.name)
        return [start + 4 * index + distance for index, distance in enumerate(distances, 1)]

    def string(self, slot: int) -> str:
        position = self._target(slot)
        return self.buffer.string(position, self.what) if position else ""

    def strings(self, slot: int) -> list[str]:
        return [self.buffer.string(position, self.what) for position in self._targets(slot)]

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        position = self._target(slot)
        return self.buffer.vector(position, code, self.what) if position else ()

    def count(self, slot: int) -> int:
        """The length that a vector states."""
        position = self._target(slot)
        return self.buffer.scalar(position, _OFFSET, self.what) if position else 0

    def table(self, slot: int) -> Table | None:
        position = self._target(slot)
        return Table(self.buffer, position, self.what) if position else None

    def tables(self, slot: int, noun: str = "") -> list[Table]:
        """A vector of tables. With a `noun`, messages name each table by that noun and its index."""
        return [
            Table(self.buffer, position, f"{noun} {index}" if noun else self.what)
            for index, position in enumerate(self._targets(slot))
        ]

    def blob(self, slot: int, width: int = 1, *, wide: bool = False) -> Source | None:
        """A vector of `width`-byte elements, as an unread source. A `wide` one has a 64-bit reference and length."""
        form = _SCALARS["Q"] if wide else _OFFSET
        position = self._target(slot, form)
        if not position:
            return None
        length = self.buffer.scalar(position, form, self.what) * width
        return self.buffer.source.slice(position + form.size, length, self.what)
