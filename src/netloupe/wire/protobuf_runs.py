"""Bulk reading of a long repeated field that is not packed. Tree ensembles have millions of such values."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable
from typing import Any

from netloupe import budget
from netloupe.storage import Source
from netloupe.wire.protobuf import BYTES, FIXED32, VARINT, signed

_WINDOW = 2**16
_REMEMBERED = 2**17
_REPEATS_PER_ITEM = 3


def _integer(data: bytes) -> int:
    return signed(sum([(byte & 127) << 7 * place for place, byte in enumerate(data)]) % 2**64)


# For each wire type, the pattern of what follows the tag, and its decoder. A longer string ends the run.
_FORMS: dict[int, tuple[bytes, Callable[[bytes], Any]]] = {
    VARINT: (rb"[\x80-\xff]{0,9}[\x00-\x7f]", _integer),
    FIXED32: (rb".{4}", lambda data: struct.unpack("<f", data)[0]),
    BYTES: (
        b"|".join(rb"\x%02x.{%d}" % (length, length) for length in range(32)),
        lambda data: data[1:].decode("utf-8", errors="backslashreplace"),
    ),
}


def read_run(source: Source, position: int, end: int, tag: int) -> tuple[list[Any], int]:
    """The values of the consecutive fields that have this one-byte tag, and the position after them."""
    form, decode = _FORMS[tag & 7]
    # The second alternative consumes the rest, so that no match starts inside another field.
    field = re.compile(rb"(?s)\x%02x(%b)|.+" % (tag, form))

    @functools.lru_cache(_REMEMBERED)
    def value(data: bytes) -> Any:
        budget.spend(2, source.name)
        return decode(data)

    values: list[Any] = []
    while found := list(filter(None, field.findall(source.read(position, min(_WINDOW, end - position))))):
        budget.spend(1 + len(found) // _REPEATS_PER_ITEM, source.name)
        values += map(value, found)
        position += len(found) + sum(map(len, found))
    return values, position
