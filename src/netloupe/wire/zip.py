"""A ZIP or ZIP64 archive whose entries are read on demand.

Checksums are not looked at: that would mean reading everything, and some writers leave them 0.
"""

from __future__ import annotations

import struct
import threading
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.storage import Source

STORED, DEFLATED = 0, 8

_LOCAL = struct.Struct("<4s22xHH")
_CENTRAL = struct.Struct("<4s4xHH8xIIHHH8xI")
_END = struct.Struct("<12xII2x")
_END64 = struct.Struct("<40xQQ")
_LOCATOR_BYTES = 20
_WIDENED = 0xFFFFFFFF
_DIRECTORY_BYTES_PER_ITEM = 64
_BLOCK = 2**18
_BLOCKS_KEPT = 8
_BLOCKS_PER_CHECKPOINT = 32


class ZipEntry(NamedTuple):
    name: str
    size: int
    packed_size: int
    method: int
    header_offset: int
    is_encrypted: bool


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\3\4", b"PK\5\6"))


def first_entry_name(head: bytes) -> str | None:
    """The name of the first entry, from the first bytes alone, so that a truncated archive can still be detected."""
    if len(head) < _LOCAL.size or not head.startswith(b"PK\3\4"):
        return None
    return _decode_name(head[_LOCAL.size : _LOCAL.size + _LOCAL.unpack_from(head)[1]])


class ZipArchive:
    """A ZIP archive. Opening it reads only the directory. Other bytes may come before the archive."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.listed = [entry for entry in _directory(source) if not entry.name.endswith("/")]
        self.entries = {entry.name: entry for entry in self.listed}
        """The entries by path, in the archive's order. If two have the same path, the later one wins."""
        self._unpacked_bytes = sum(entry.size for entry in self.entries.values() if entry.method != STORED)
        self._blocks = _BlockCache()

    def open(self, name: str, label: str | None = None) -> Source:
        """An entry's content; nothing is unpacked yet. Messages call it `label`, by default "ARCHIVE/NAME"."""
        entry, source, what = self.entries.get(name), self.source, f"entry {name}"
        if entry is None:
            raise ModelError(f"{source.name}: has no {what}")
        if entry.is_encrypted:
            raise ModelError(f"{source.name}: {what} is encrypted. Unpack the archive first.")
        if entry.method not in (STORED, DEFLATED):
            raise ModelError(f"{source.name}: {what} is packed by ZIP method {entry.method}. Unpack the archive first.")
        budget.spend(budget.RECORD, source.name)
        magic, name_length, extra_length = _LOCAL.unpack(source.read(entry.header_offset, _LOCAL.size, what))
        if magic != b"PK\3\4":
            raise ModelError(f"{source.name}: {what} has no header at byte {entry.header_offset:,}. It is damaged.")
        start = entry.header_offset + _LOCAL.size + name_length + extra_length
        packed = source.slice(start, entry.packed_size, what, label or f"{source.name}/{name}")
        if entry.method == STORED:
            return packed
        limits.check_expansion(self._unpacked_bytes, source.size, source.name)  # the total, since entries may overlap
        return _Inflated(packed, entry.size, self._blocks)


def _directory(source: Source) -> Iterator[ZipEntry]:
    start, size, shift = _find_directory(source)
    limits.TEXT_BYTES.check(size, f"{source.name}: its ZIP directory")
    source.require(start, size, "its ZIP directory")
    budget.spend(size // _DIRECTORY_BYTES_PER_ITEM, source.name)
    data = source.read(start, size)
    position = count = 0
    while position < size:
        if position + _CENTRAL.size > size or not data.startswith(b"PK\1\2", position):
            raise ModelError(f"{source.name}: its ZIP directory is damaged at byte {start + position:,}")
        _, flags, method, packed, length, name_length, extra_length, comment, offset = _CENTRAL.unpack_from(
            data, position
        )
        name_end = position + _CENTRAL.size + name_length
        name = _decode_name(data[position + _CENTRAL.size : name_end])
        if _WIDENED in (length, packed, offset):
            budget.spend(extra_length // 4, source.name)
            length, packed, offset = _widen([length, packed, offset], data[name_end : name_end + extra_length])
        yield ZipEntry(name, packed if method == STORED else length, packed, method, offset + shift, bool(flags & 1))
        position = name_end + extra_length + comment
        count += 1
        limits.ARCHIVE_ENTRIES.check(count, source.name)
        budget.spend(budget.LISTED, source.name)


def _find_directory(source: Source) -> tuple[int, int, int]:
    """The directory's start and size, and the length of any prefix that the archive's offsets leave out."""
    tail_start = max(0, source.size - 2**16 - _END.size - _LOCATOR_BYTES - _END64.size)
    tail = source.read(tail_start)
    end = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END.size + 4))
    if end < 0:
        raise ModelError(f"{source.name}: ends at byte {source.size:,} without a ZIP directory. Is the file cut short?")
    size, offset = _END.unpack_from(tail, end)
    if end >= _LOCATOR_BYTES and tail.startswith(b"PK\6\7", end - _LOCATOR_BYTES):
        end64 = tail.rfind(b"PK\6\6", 0, max(0, end - _LOCATOR_BYTES - _END64.size + 4))
        if end64 >= 0:
            end, (size, offset) = end64, _END64.unpack_from(tail, end64)
    start = tail_start + end - size
    if start < offset:
        raise ModelError(f"{source.name}: its ZIP directory, said to be at byte {offset:,}, does not fit the file")
    return start, size, start - offset


def _widen(numbers: list[int], extra: bytes) -> list[int]:
    """Replace the sizes and the offset that are 0xFFFFFFFF with their values from the ZIP64 extra field."""
    position = 0
    while position + 4 <= len(extra):
        tag, length = struct.unpack_from("<HH", extra, position)
        field = extra[position + 4 : position + 4 + length]
        if tag == 1:
            wide = iter(struct.unpack_from(f"<{len(field) // 8}Q", field))
            return [next(wide, number) if number == _WIDENED else number for number in numbers]
        position += 4 + length
    return numbers


def _decode_name(raw: bytes) -> str:
    try:
        name = raw.decode("utf-8")
    except UnicodeDecodeError:
        name = raw.decode("cp437")
    return name.replace("\\", "/")


class _Cursor(NamedTuple):
    """The decompressor's state at the start of a block, from which unpacking can resume."""

    inflater: zlib._Decompress
    packed_offset: int


class _BlockCache:
    """The recently used blocks, each with the cursor after it. All open entries of an archive share one cache."""

    def __init__(self) -> None:
        from cachetools import LRUCache

        self.lock = threading.Lock()
        self.blocks: LRUCache[tuple[Source, int], tuple[bytes, _Cursor]] = LRUCache(_BLOCKS_KEPT)


class _Inflated(Source):
    """A deflated entry. Seeking backwards restarts from a checkpoint, so memory use stays small."""

    __slots__ = ("_cache", "_checkpoints", "_packed")

    def __init__(self, packed: Source, size: int, cache: _BlockCache) -> None:
        super().__init__(packed.name, size)
        self._packed = packed
        self._cache = cache
        self._checkpoints: dict[int, _Cursor] = {}

    def fetch(self, offset: int, length: int) -> bytes:
        if not length:
            return b""
        with self._cache.lock:
            return b"".join(
                self._block(index)[max(0, offset - index * _BLOCK) : offset + length - index * _BLOCK]
                for index in range(offset // _BLOCK, (offset + length - 1) // _BLOCK + 1)
            )

    def _block(self, index: int) -> bytes:
        if kept := self._cache.blocks.get((self, index)):
            return kept[0]
        first, cursor = self._nearest_cursor(index)
        for current in range(first, index + 1):
            if current and current % _BLOCKS_PER_CHECKPOINT == 0:
                self._checkpoints[current] = cursor
            block, cursor = self._inflate(cursor, min(_BLOCK, self.size - current * _BLOCK))
        self._cache.blocks[self, index] = block, cursor
        return block

    def _nearest_cursor(self, index: int) -> tuple[int, _Cursor]:
        for start in range(index, 0, -1):
            kept = self._cache.blocks.get((self, start - 1))
            if cursor := kept[1] if kept else self._checkpoints.get(start):
                return start, cursor
        return 0, _Cursor(zlib.decompressobj(-zlib.MAX_WBITS), 0)

    def _inflate(self, cursor: _Cursor, length: int) -> tuple[bytes, _Cursor]:
        inflater, offset = cursor.inflater.copy(), cursor.packed_offset
        parts = []
        budget.spend(budget.RECORD + length // budget.UNPACKED_BYTES, self.name)
        while length:
            packed = self._packed.read(offset, min(2**16, self._packed.size - offset))
            try:
                part = inflater.decompress(packed, length)
            except zlib.error:
                raise ModelError(f"{self.name}: its packed data are damaged after byte {offset:,}") from None
            if not part and (inflater.eof or not packed):
                raise ModelError(f"{self.name}: unpacks to less than the {self.size:,} bytes that the archive states")
            offset += len(packed) - len(inflater.unconsumed_tail)
            length -= len(part)
            parts.append(part)
        return b"".join(parts), _Cursor(inflater, offset)
