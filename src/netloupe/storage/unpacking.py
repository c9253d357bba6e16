"""Compressed bytes as a `Source`: unpacked into a nameless temporary file, within the limits."""

from __future__ import annotations

import gzip
import io
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.storage.source import Source

_STEP = 2**16
_KEPT_IN_MEMORY = 4 * limits.MIB
_HARMLESS_BYTES = 64 * limits.MIB

# What the standard library raises on damaged archives. RuntimeError covers recursion and unsupported features.
DAMAGE = (OSError, EOFError, ValueError, OverflowError, LookupError, RuntimeError, zlib.error, zipfile.BadZipFile)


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
        check_expansion(self._spent, self._packed_bytes, place)


def check_expansion(unpacked: int, packed: int, place: str) -> None:
    limits.ARCHIVE_BYTES.check(unpacked, place)
    if unpacked > _HARMLESS_BYTES:
        limits.ARCHIVE_RATIO.check(-(-unpacked // max(packed, 1)), place)


class UnpackedSource(Source):
    """Unpacks as far as it is read, so that looking at the start of a large entry costs little."""

    __slots__ = ("__weakref__", "_failure", "_file", "_filled", "_lock", "_pieces")

    def __init__(self, name: str, size: int, pieces: Iterator[bytes]) -> None:
        super().__init__(name, size)
        self._pieces = pieces
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        self._filled = 0
        self._failure: ModelError | None = None
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def fill(self, end: int) -> int:
        """Unpack up to `end`, and say how many bytes there are then."""
        while self._filled < end:
            if self._failure:
                raise self._failure
            try:
                piece = next(self._pieces, b"")
                if not piece:
                    break
                self._file.seek(self._filled)
                self._filled += self._file.write(piece)
            except ModelError as error:
                self._failure = error
            except DAMAGE as error:
                cause = f"can't be unpacked beyond byte {self._filled:,} ({error})"
                self._failure = ModelError(f"{self.name}: {cause}. Is the archive cut short or damaged?")
        return self._filled

    def fetch(self, offset: int, length: int) -> bytes:
        with self._lock:
            if self.fill(offset + length) < offset + length:
                raise ModelError(f"{self.name}: ends at byte {self._filled:,}, sooner than its archive states")
            self._file.seek(offset)
            return self._file.read(length)


def inflate_entry(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, allowance: Allowance, place: str
) -> Iterator[bytes]:
    check_expansion(entry.file_size, entry.compress_size, place)
    with archive.open(entry) as stream:
        while piece := stream.read(_STEP):
            allowance.spend(len(piece), place)
            yield piece


def gunzip(source: Source, name: str, allowance: Allowance) -> Source:
    """A gzip file states no size that can be trusted, so all of it is unpacked at once."""

    def pieces() -> Iterator[bytes]:
        packed = SourceFile(source)
        with gzip.GzipFile(fileobj=packed, mode="rb") as stream:
            while piece := stream.read(_STEP):
                allowance.spend(len(piece), source.name)
                check_expansion(stream.tell(), packed.tell(), source.name)
                yield piece

    unpacked = UnpackedSource(source.name, 0, pieces())
    unpacked.size = unpacked.fill(limits.ARCHIVE_BYTES.most + 1)
    unpacked.name = name
    return unpacked
