"""Compressed bytes as a `Source`. They are unpacked into an anonymous temporary file, within the size limits."""

from __future__ import annotations

import contextlib
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator

from netloupe import budget, limits
from netloupe.errors import LimitError, ModelError
from netloupe.storage.source import Source
from netloupe.storage.spool import SpooledSource

_STEP = 2**16
_FIRST_STEP = 2**10  # the first read of a gzip member is small, since a member may have only 20 bytes
_WITH_GZIP_HEADER = 16 + zlib.MAX_WBITS
_DIRECTORY_MAGIC = b"PK\1\2"
_EXTRA_LENGTH = re.compile(_DIRECTORY_MAGIC + rb"(?=.{26}(..))", re.DOTALL)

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


class _SourceFile(io.BytesIO):
    """A source as the file object that zipfile needs."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self.is_listing = True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + (0, self.tell(), self._source.size)[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        return super().seek(position)

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        left = max(self._source.size - start, 0)
        length = left if size is None or size < 0 else min(size, left)
        budget.spend(length // (budget.TEXT_BYTES if self.is_listing else budget.UNPACKED_BYTES), self._source.name)
        self.seek(start + length)
        data = self._source.read(start, length) if length else b""
        if self.is_listing:
            _spend_on_directory(data, self._source.name)
        return data


def _spend_on_directory(data: bytes, archive: str) -> None:
    """Charge a ZIP directory's entries and extra fields to the work budget, before zipfile parses them all at once."""
    entries = data.count(_DIRECTORY_MAGIC)
    limits.ARCHIVE_ENTRIES.check(entries // 2, archive)  # with a margin, since a checksum may look like the magic
    extra_bytes = sum(int.from_bytes(length, "little") for length in _EXTRA_LENGTH.findall(data))
    budget.spend(budget.LISTED * entries + extra_bytes // 4, archive)


def open_zip(source: Source) -> zipfile.ZipFile:
    file = _SourceFile(source)
    archive = zipfile.ZipFile(file)
    file.is_listing = False
    return archive


class Allowance:
    """Counts the entries and the bytes that one file expands to, the archives inside it included."""

    def __init__(self, packed: Source) -> None:
        self._packed_bytes = packed.size
        self._spent = 0
        self._entries = 0

    def count_entry(self, archive: str) -> None:
        self._entries += 1
        limits.ARCHIVE_ENTRIES.check(self._entries, archive)

    def spend(self, count: int, place: str) -> None:
        try:
            budget.spend(count // budget.UNPACKED_BYTES, place)
        except LimitError as error:
            raise LimitError(f"{error}, towards which unpacking counts. Unpack it first.") from None
        self._spent += count
        limits.check_expansion(self._spent, self._packed_bytes, place)


def inflate_entry(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, allowance: Allowance, place: str
) -> Source:
    """A deflated ZIP entry, unpacked only as far as it is read, so that reading the start of a large one is cheap."""

    def pieces() -> Iterator[bytes]:
        limits.check_expansion(entry.file_size, entry.compress_size, place)
        with _explaining(place), archive.open(entry) as stream:
            while piece := stream.read(_STEP):
                allowance.spend(len(piece), place)
                yield piece

    return SpooledSource(name, pieces(), entry.file_size)


def gunzip(source: Source, name: str, allowance: Allowance) -> Source:
    """Unpack a whole gzip file at once, since it states no size that can be trusted."""

    def pieces() -> Iterator[bytes]:
        position = unpacked = 0
        with _explaining(source.name):
            while position < source.size:
                for piece, reached in _gzip_member(source, position):
                    position = reached
                    allowance.spend(len(piece), source.name)
                    unpacked += len(piece)
                    limits.check_expansion(unpacked, source.size, source.name)
                    if piece:
                        yield piece

    return SpooledSource(name, pieces(), local_file=source.local_file)


def _gzip_member(source: Source, position: int) -> Iterator[tuple[bytes, int]]:
    """Unpack one gzip member, yielding each piece with the next input offset. Zeros may pad a file after any member."""
    if source.read(position, 1) == b"\0":
        budget.spend(budget.FILE, source.name)
        packed = source.read(position, min(_STEP, source.size - position))
        yield b"", position + len(packed) - len(packed.lstrip(b"\0"))
        return
    inflater, step = zlib.decompressobj(_WITH_GZIP_HEADER), _FIRST_STEP
    while not inflater.eof:
        budget.spend(budget.ENTRY, source.name)
        packed, step = source.read(position, min(step, source.size - position)), _STEP
        piece = inflater.decompress(packed, 4 * _STEP)
        if not (packed or piece or inflater.eof):
            raise EOFError("it ends within its packed data")
        taken = len(packed) - len(inflater.unused_data if inflater.eof else inflater.unconsumed_tail)
        budget.spend(max(taken - len(piece), 0) // budget.NUMBERS, source.name)  # empty blocks are slow
        position += taken
        yield piece, position


@contextlib.contextmanager
def _explaining(place: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise ModelError(f"{place}: can't be unpacked ({error}). Is the archive cut short or damaged?") from None
