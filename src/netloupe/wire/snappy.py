"""Snappy's block format: the unpacked length, then literals and copies of earlier bytes."""

from __future__ import annotations

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.storage import Source
from netloupe.wire.cursor import Cursor

_LITERAL, _NEAR_COPY, _COPY = 0, 1, 2
_LONGEST_SHORT_LITERAL = 60
_ITEMS_PER_ELEMENT = 2


def read_varint(cursor: Cursor) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = cursor.take(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise cursor.error("a number does not end. The file is damaged.")


def decompress(source: Source, what: str) -> bytes:
    """Decompress a block, which `what` names in messages. The stated length is checked, but drives no allocation."""
    cursor, unpacked = Cursor(source), bytearray()
    cursor.what = what
    stated = read_varint(cursor)
    while cursor.position < source.size and len(unpacked) <= stated:
        budget.spend(_ITEMS_PER_ELEMENT, source.name)
        high, kind = divmod(cursor.take(1)[0], 4)
        if kind == _LITERAL:
            if high >= _LONGEST_SHORT_LITERAL:
                high = int.from_bytes(cursor.take(high - _LONGEST_SHORT_LITERAL + 1), "little")
            unpacked += cursor.take(high + 1)
            continue
        if kind == _NEAR_COPY:
            length, distance = 4 + high % 8, high // 8 << 8 | cursor.take(1)[0]
        else:
            length, distance = high + 1, cursor.number("H" if kind == _COPY else "I")
        if not 0 < distance <= len(unpacked):
            raise ModelError(f"{source.name}: {what} copies bytes from before its start. The file is damaged.")
        # A copy may overlap the bytes that it writes, which repeats them.
        start = len(unpacked) - distance
        unpacked += (unpacked[start : start + length] * (length // distance + 1))[:length]
    if len(unpacked) != stated:
        raise ModelError(f"{source.name}: {what} does not unpack to its {stated:,} bytes. The file is damaged.")
    return bytes(unpacked)
