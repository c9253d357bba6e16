"""The records of a DLC: the entries of its archive, or the files that were unpacked from it."""

from __future__ import annotations

import struct
from typing import NamedTuple

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.dlc.detect import MAGIC
from netloupe.storage import Source
from netloupe.wire.flatbuffers import FlatBuffer, Table
from netloupe.wire.zip import ZipArchive, first_entry_name, is_zip

GRAPH, PARAMS, PARAMS_BIN, METADATA = "model", "model.params", "model.params.bin", "dlc.metadata"
_HEADER = struct.Struct("<2xHH2x")


def is_archive(context: Context) -> bool:
    try:
        archive = ZipArchive(context.source)
        return GRAPH in archive.entries and archive.open(GRAPH).head(2) == MAGIC
    except ModelError:
        first = first_entry_name(context.head) or ""
        return context.name.lower().endswith(".dlc") or first == GRAPH or first.startswith((PARAMS, METADATA))


class Record(NamedTuple):
    major: int
    minor: int
    body: Source

    @classmethod
    def of(cls, source: Source) -> Record:
        if source.head(2) != MAGIC:
            return cls(3, 0, source)
        major, minor = _HEADER.unpack(source.read(0, _HEADER.size, "its header"))
        return cls(major, minor, source.slice(_HEADER.size, source.size - _HEADER.size))

    @property
    def identifier(self) -> bytes:
        return self.body.head(8)[4:]

    def root(self, *identifiers: bytes) -> Table:
        self.body.require(4, 4, "its identifier")
        if self.identifier not in identifiers:
            raise ModelError(f"{self.body.name}: lacks the identifier {identifiers[0].decode()} at its start")
        return FlatBuffer(self.body).root()


class Records:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._archive = ZipArchive(context.source) if is_zip(context.head) else None
        self.graph = Record.of(self._archive.open(GRAPH) if self._archive else context.source)

    def open(self, name: str) -> Source | None:
        if name == PARAMS and self._context.weights:
            return self._context.weights
        if self._archive:
            return self._archive.open(name) if name in self._archive.entries else None
        return self._context.companion(name)

    def metadata_names(self) -> list[str]:
        """The names of the metadata records, which end in a version."""
        names = self._archive.entries if self._archive else self._context.neighbours()
        return [name for name in names if name.startswith(METADATA)]

    def others(self) -> dict[str, int]:
        """The sizes of the entries that we do not parse, such as an accelerator's caches."""
        entries = self._archive.entries.values() if self._archive else ()
        return {
            entry.name: entry.size
            for entry in entries
            if entry.name not in (GRAPH, PARAMS, PARAMS_BIN) and not entry.name.startswith(METADATA)
        }
