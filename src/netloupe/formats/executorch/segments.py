"""The segments after a file's FlatBuffer, which hold the weights and the delegates' compiled data."""

from __future__ import annotations

import struct
from typing import NamedTuple

from netloupe.errors import ModelError
from netloupe.storage import Source
from netloupe.wire.flatbuffers import FlatBuffer, Table

_HEADERS = {b"eh00": struct.Struct("<16xQQ"), b"FH01": struct.Struct("<24xQQ")}
"""For each header tag at byte 8, where the header states the FlatBuffer's size and the start of the segments."""


class Region(NamedTuple):
    """A range of bytes that a file declares. A file that is cut short may lack them."""

    file: Source
    start: int
    size: int

    @property
    def is_cut_off(self) -> bool:
        return self.start + self.size > self.file.size

    def part(self, offset: int, size: int, what: str) -> Region:
        if offset + size > self.size:
            cause = f"needs {size:,} bytes from byte {offset:,} of a block that has {self.size:,}"
            raise ModelError(f"{self.file.name}: {what} {cause}. The file is damaged.")
        return Region(self.file, self.start + offset, size)

    def source(self, what: str) -> Source:
        return self.file.slice(self.start, self.size, what)


def inline_region(table: Table | None, slot: int) -> Region | None:
    """The bytes of a vector inside a FlatBuffer."""
    source = table.blob(slot) if table else None
    return None if source is None else Region(source, 0, source.size)


class SegmentedFile:
    def __init__(self, source: Source, segments_slot: int) -> None:
        self.source = source
        size, base = 0, None
        if header := _HEADERS.get(source.head(12)[8:]):
            size, base = header.unpack(source.read(0, header.size, "its header"))
        source.require(0, size, "the description of its content")
        self.root = FlatBuffer(source).root()
        tables = self.root.tables(segments_slot, "segment")
        places = [(table.scalar(0, "Q"), table.scalar(1, "Q")) for table in tables]
        if base is None and any(size for _, size in places):
            raise self.root.buffer.damaged("its header", "does not say where the segments start")
        self._segments = [Region(source, (base or 0) + offset if size else 0, size) for offset, size in places]

    def segment(self, index: int, what: str) -> Region:
        if index >= len(self._segments):
            raise self.root.buffer.damaged(what, f"is in segment {index:,} of {len(self._segments):,}")
        return self._segments[index]

    @property
    def stated_size(self) -> int:
        return max((region.start + region.size for region in self._segments), default=0)
