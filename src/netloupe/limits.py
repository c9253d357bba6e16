"""Every limit on what a file may ask of us. docs/security.md lists the same."""

from __future__ import annotations

from typing import NamedTuple

from netloupe.errors import LimitError

MIB = 2**20
GIB = 2**30


class Limit(NamedTuple):
    name: str
    most: int

    def check(self, count: int, place: str) -> None:
        """Refuse `count` if it is beyond the limit. `place` starts with the file's name."""
        if count > self.most:
            raise LimitError(f"{place}: beyond the limit of {self.most:,} {self.name}")


NESTING = Limit("levels of nesting", 128)
GRAPH_NESTING = Limit("levels of subgraphs", 32)
LAYERS = Limit("layers", 1_000_000)
FUNCTION_EXPANSION = Limit("layers, ports and attributes in the bodies of calls", 400_000)
RANK = Limit("dimensions in a shape", 64)
DIMENSION = Limit("elements along one dimension", 2**63 - 1)
ITEMS = Limit("items in one list or message", 10_000_000)
TEXT_BYTES = Limit("bytes of text", 256 * MIB)
DECODED_BYTES = Limit("bytes of a tensor that must be decoded whole", GIB)
ARCHIVE_ENTRIES = Limit("entries in an archive", 1_000_000)
ARCHIVE_BYTES = Limit("bytes unpacked from an archive", 16 * GIB)
ARCHIVE_RATIO = Limit("times expansion of a packed file", 1_000)
UPLOAD_BYTES = Limit("bytes in an upload", 64 * GIB)
