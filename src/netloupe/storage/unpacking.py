"""Compressed bytes as a `Source`: unpacked into a nameless temporary file, within the limits."""

from __future__ import annotations

import contextlib
import gzip
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.storage.source import Source
from netloupe.storage.spool import SpooledSource

_STEP = 2**16

# What the standard library raises on damaged archives. RuntimeError covers recursion and unsupported features.
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    LookupError,
    RuntimeError,
    struct.error,
    zlib.error,
    zipfile.BadZipFile,
)


class SourceFile(io.BytesIO):
    """A source as the file object that zipfile, tarfile and gzip want."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + (0, self.tell(), self._source.size)[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        return super().seek(position)

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        left = max(self._source.size - start, 0)
        length = left if size is None or size < 0 else min(size, left)
        limits.TEXT_BYTES.check(length, f"{self._source.name}: a header at byte {start:,}")
        self.seek(start + length)
        return self._source.read(start, length) if length else b""


class Allowance:
    """Counts all that one file expands to, the archives inside it included."""

    def __init__(self, packed: Source) -> None:
        self._packed_bytes = packed.size
        self._spent = 0

    def spend(self, count: int, place: str) -> None:
        self._spent += count
        limits.check_expansion(self._spent, self._packed_bytes, place)


def inflate_entry(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, allowance: Allowance, place: str
) -> Source:
    """Unpacks as far as it is read, so that looking at the start of a large entry costs little."""

    def pieces() -> Iterator[bytes]:
        limits.check_expansion(entry.file_size, entry.compress_size, place)
        with _explaining(place), archive.open(entry) as stream:
            while piece := stream.read(_STEP):
                allowance.spend(len(piece), place)
                yield piece

    return SpooledSource(name, pieces(), entry.file_size)


def gunzip(source: Source, name: str, allowance: Allowance) -> Source:
    """A gzip file states no size that can be trusted, so all of it is unpacked at once."""

    def pieces() -> Iterator[bytes]:
        packed = SourceFile(source)
        with _explaining(source.name), gzip.GzipFile(fileobj=packed, mode="rb") as stream:
            while piece := stream.read(_STEP):
                allowance.spend(len(piece), source.name)
                limits.check_expansion(stream.tell(), packed.tell(), source.name)
                yield piece

    return SpooledSource(name, pieces())


@contextlib.contextmanager
def _explaining(place: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise ModelError(f"{place}: can't be unpacked ({error}). Is the archive cut short or damaged?") from None
