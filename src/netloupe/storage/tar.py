"""Lists the entries of a tar file.

`tarfile` only decodes each header here, because its own iteration can take for ever on extended headers.
"""

from __future__ import annotations

import re
import tarfile
from collections.abc import Iterator
from typing import NamedTuple

from netloupe import budget
from netloupe.storage.source import Source

_BLOCK = tarfile.BLOCKSIZE
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE)
_IGNORED_TYPES = (tarfile.XGLTYPE, tarfile.GNUTYPE_LONGLINK)
_PAX_RECORD = re.compile(r"(?m)^[0-9]+ (path|size|GNU\.sparse)[\w.]*=(.*)")
_HEADER_CONTINUES, _SPARSE_MAP_CONTINUES = 482, 504
_USUAL_HEADERS = 2  # for each entry. The limit on entries does not bound further headers, so they cost more


class TarEntry(NamedTuple):
    name: str
    offset: int
    size: int
    is_plain_file: bool


def is_tar(source: Source) -> bool:
    return source.head(262)[257:] == b"ustar"


def tar_entries(source: Source) -> Iterator[TarEntry]:
    """The entries in order. A damaged header raises `tarfile`'s exceptions."""
    position, headers, extended = 0, 0, dict[str, str]()
    while position < source.size:
        headers += 1
        budget.spend(budget.TAR_HEADER if headers <= _USUAL_HEADERS else budget.ENTRY, source.name)
        block = source.read(position, _BLOCK, "the header of an entry")
        if not any(block):
            return
        header = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
        size = int(extended.get("size", header.size)) if header.isreg() else header.size
        if size < 0:
            raise ValueError(f"entry {header.name} has a negative size")
        position += _BLOCK
        if header.type in _PAX_TYPES:
            extended |= dict(_PAX_RECORD.findall(_text(source, position, size)))
        elif header.type == tarfile.GNUTYPE_LONGNAME:
            extended["path"] = _text(source, position, size).partition("\0")[0]
        elif header.type not in _IGNORED_TYPES:
            is_sparse = header.type == tarfile.GNUTYPE_SPARSE
            position = _after_sparse_map(source, position) if is_sparse and block[_HEADER_CONTINUES] else position
            is_plain_file = header.isreg() and not is_sparse and "GNU.sparse" not in extended
            yield TarEntry(extended.get("path", header.name), position, size, is_plain_file)
            size = 0 if header.isdir() or header.islnk() or header.issym() else size
            headers, extended = 0, {}
        padded = size + -size % _BLOCK
        source.require(position, padded, f"entry {header.name}")
        position += padded


def _text(source: Source, position: int, size: int) -> str:
    source.require(position, size, "an extended header")
    budget.spend(max(size - _BLOCK, 0) // budget.NUMBERS, source.name)  # the header's cost covers one block
    return source.read(position, size).decode("utf-8", "replace")


def _after_sparse_map(source: Source, position: int) -> int:
    while source.read(position, _BLOCK, "the map of a sparse entry")[_SPARSE_MAP_CONTINUES]:
        budget.spend(budget.ENTRY, source.name)
        position += _BLOCK
    return position + _BLOCK
