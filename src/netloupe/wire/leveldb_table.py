"""LevelDB's sorted table: blocks of keys and values, an index of the blocks, and a footer."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.storage import BytesSource, Source
from netloupe.wire.cursor import Cursor
from netloupe.wire.snappy import decompress, read_varint

MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_BYTES = 48
_PLAIN, _SNAPPY = 0, 1
_ITEMS_PER_ENTRY = 6


def entries(source: Source) -> Iterator[tuple[bytes, Source]]:
    """Each key with its value, in file order. Uncompressed values stay in the file. Checksums are not verified."""
    if source.size < _FOOTER_BYTES or source.read(source.size - len(MAGIC)) != MAGIC:
        raise ModelError(f"{source.name}: ends at byte {source.size:,} without a table's footer. Is it cut short?")
    footer = Cursor(source, source.size - _FOOTER_BYTES)
    _handle(footer)  # skip the handle of the block that lists filters
    reached = 0
    for _, handle in _block_entries(source, *_handle(footer)):
        offset, size = _handle(Cursor(handle))
        if offset < reached:
            raise ModelError(f"{source.name}: byte {offset:,}: its blocks overlap. The file is damaged.")
        reached = offset + size
        yield from _block_entries(source, offset, size)


def _handle(cursor: Cursor) -> tuple[int, int]:
    cursor.what = "the place of a block"
    return read_varint(cursor), read_varint(cursor)


def _block_entries(source: Source, offset: int, size: int) -> Iterator[tuple[bytes, Source]]:
    what = f"the block at byte {offset:,}"
    block, packing = source.slice(offset, size, what), source.read(offset + size, 1, what)[0]
    if packing == _SNAPPY:
        block = BytesSource(source.name, decompress(block, what))
    elif packing != _PLAIN:
        raise ModelError(f"{source.name}: {what} has the unknown compression {packing}. The file is damaged.")
    damaged = ModelError(f"{source.name}: {what} has an entry that does not fit it. The file is damaged.")
    # A block ends with the offsets of its restart points and their count, which only a search needs.
    end = block.size - 4 - 4 * int.from_bytes(block.read(max(block.size - 4, 0)), "little")
    if end < 0:
        raise damaged
    cursor, key = Cursor(block), b""
    cursor.what = what
    while cursor.position < end:
        shared, added, length = read_varint(cursor), read_varint(cursor), read_varint(cursor)
        if shared > len(key) or cursor.position + added + length > end:
            raise damaged
        budget.spend(_ITEMS_PER_ENTRY + (shared + added) // budget.TEXT_BYTES, source.name)
        key = key[:shared] + cursor.take(added)
        yield key, cursor.skip(length)
