"""Binary protobuf without a schema. A message is indexed one level deep; large fields stay in the file."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.storage import Source

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

Field = tuple[int, int, int]
"""(VARINT, value, 0), or for the other wire types (wire type, start, end) within the source."""

_WINDOW = 2**16
_LONGEST_HEADER = 20
_SHORT_TEXT = 128
_FIELDS_PER_SPENDING = 1024
_UINT64 = 2**64


def signed(value: int) -> int:
    """A varint as a signed int32 or int64."""
    return value - _UINT64 if value >> 63 else value


class Message:
    """A protobuf message. `fields` maps each field number, known or not, to its occurrences in file order.

    As in protobuf, a getter skips occurrences of another wire type, and the last value of a single field wins.
    """

    __slots__ = ("_base", "_window", "depth", "end", "fields", "source", "start")

    def __init__(self, source: Source, start: int = 0, end: int | None = None, parent: Message | None = None) -> None:
        self.source = source
        self.start = start
        self.end = source.size if end is None else end
        self.depth: int = parent.depth + 1 if parent else 0
        if self.depth > limits.NESTING.most:
            limits.NESTING.check(self.depth, f"{source.name}: byte {start:,}")
        self._base: int = parent._base if parent else 0
        self._window: bytes = parent._window if parent else b""
        if start < self._base or self.end > self._base + len(self._window):
            self._base, self._window = start, source.read(start, min(self.end - start, _WINDOW))
        self.fields: dict[int, list[Field]] = {}
        for number, field in _scan(source, start, self.end, self._base, self._window):
            if number in self.fields:
                self.fields[number].append(field)
            else:
                self.fields[number] = [field]

    def __contains__(self, number: int) -> bool:
        return number in self.fields

    def read(self, start: int, end: int) -> bytes:
        """The bytes of a field."""
        if start >= self._base and end <= self._base + len(self._window):
            return self._window[start - self._base : end - self._base]
        return self.source.read(start, end - start)

    def ranges(self, number: int, wire_type: int = BYTES) -> list[tuple[int, int]]:
        return [(start, end) for kind, start, end in self.fields.get(number, ()) if kind == wire_type]

    def integer(self, number: int, default: int = 0) -> int:
        for kind, value, _ in reversed(self.fields.get(number, ())):
            if kind == VARINT:
                return signed(value)
        return default

    def integers(self, number: int) -> list[int]:
        """A repeated int32, int64, bool or enum, packed or not."""
        values: list[int] = []
        for kind, first, second in self.fields.get(number, ()):
            if kind == VARINT:
                values.append(signed(first))
            elif kind == BYTES:
                self._unpack_varints(first, second, values)
        return values

    def _unpack_varints(self, start: int, end: int, values: list[int]) -> None:
        budget.spend(end - start, self.source.name)
        data, position = self.read(start, end), 0
        try:
            while position < len(data):
                value, position = _varint(data, position)
                values.append(signed(value))
        except IndexError:
            raise _damaged(self.source, start + position, "a number does not end") from None

    def fixed_ranges(self, number: int, width: int) -> list[tuple[int, int]]:
        """The byte ranges of a repeated float (width 4) or double (8), packed or not. Nothing is read."""
        wanted = (BYTES, FIXED32 if width == 4 else FIXED64)
        ranges = [(start, end) for kind, start, end in self.fields.get(number, ()) if kind in wanted]
        for start, end in ranges:
            if (end - start) % width:
                raise _damaged(self.source, start, f"{end - start:,} bytes are no whole number of {width}-byte values")
        return ranges

    def floats(self, number: int) -> list[float]:
        return self._unpack_fixed(number, "f", 4)

    def doubles(self, number: int) -> list[float]:
        return self._unpack_fixed(number, "d", 8)

    def _unpack_fixed(self, number: int, code: str, width: int) -> list[Any]:
        ranges = self.fixed_ranges(number, width)
        count = sum(end - start for start, end in ranges) // width
        budget.spend(count, self.source.name)
        return list(struct.unpack(f"<{count}{code}", b"".join(self.read(*span) for span in ranges)))

    def string(self, number: int, default: str = "") -> str:
        for kind, start, end in reversed(self.fields.get(number, ())):
            if kind == BYTES:
                return self._text(start, end)
        return default

    def strings(self, number: int) -> list[str]:
        return [self._text(start, end) for kind, start, end in self.fields.get(number, ()) if kind == BYTES]

    def _text(self, start: int, end: int) -> str:
        if end - start > _SHORT_TEXT:
            limits.TEXT_BYTES.check(end - start, f"{self.source.name}: byte {start:,}")
            budget.spend((end - start) // budget.TEXT_BYTES, self.source.name)
        return self.read(start, end).decode("utf-8", errors="backslashreplace")

    def slice(self, number: int) -> Source | None:
        """A bytes field, left in the file."""
        ranges = self.ranges(number)
        return self.source.slice(ranges[-1][0], ranges[-1][1] - ranges[-1][0]) if ranges else None

    def message(self, number: int) -> Message | None:
        for kind, start, end in reversed(self.fields.get(number, ())):
            if kind == BYTES:
                return Message(self.source, start, end, self)
        return None

    def messages(self, number: int) -> Iterator[Message]:
        for kind, start, end in self.fields.get(number, ()):
            if kind == BYTES:
                yield Message(self.source, start, end, self)


def scan(source: Source, start: int = 0, end: int | None = None) -> Iterator[tuple[int, Field]]:
    """The fields of a message one by one, so that a caller can stop early or keep what precedes damage."""
    return _scan(source, start, source.size if end is None else end, start, b"")


def _scan(source: Source, position: int, end: int, base: int, window: bytes) -> Iterator[tuple[int, Field]]:
    window_end = base + len(window)
    unspent = budget.RECORD
    while position < end:
        unspent += 1
        if unspent == _FIELDS_PER_SPENDING:
            budget.spend(2 * unspent, source.name)  # long lists cost more, since they outgrow the CPU's caches
            unspent = 0
        if window_end < end and position + _LONGEST_HEADER > window_end:
            base, window = position, source.read(position, min(end - position, _WINDOW))
            window_end = base + len(window)
        try:
            tag, cursor = window[position - base], position - base + 1
            if tag > 127:
                tag, cursor = _varint(window, cursor - 1)
            kind = tag & 7
            if kind in (VARINT, BYTES):
                value, cursor = window[cursor], cursor + 1
                if value > 127:
                    value, cursor = _varint(window, cursor - 1)
            elif kind in (FIXED32, FIXED64):
                value = 4 if kind == FIXED32 else 8
            else:
                raise _damaged(source, position, f"wire type {kind} is not protobuf")
        except IndexError:
            raise _damaged(source, position, "a number does not end") from None
        if tag < 8:
            raise _damaged(source, position, "field number 0 is not protobuf")
        start = base + cursor
        following = start if kind == VARINT else start + value
        if following > end:
            if end == source.size:
                source.require(start, following - start, f"field {tag >> 3}")
            raise _damaged(source, position, f"field {tag >> 3} runs past the end of its message")
        yield tag >> 3, (VARINT, value, 0) if kind == VARINT else (kind, start, following)
        position = following
    budget.spend(unspent, source.name)


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """The value and the next position. IndexError if it does not end within the data, or within ten bytes."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value % _UINT64, position
    raise IndexError(position)


def _damaged(source: Source, position: int, cause: str) -> ModelError:
    return ModelError(f"{source.name}: byte {position:,}: {cause}. The file is damaged or cut short.")
