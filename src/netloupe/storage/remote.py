"""Models at an http(s), s3 or hf address. Only the parts that are looked at are fetched, where the server allows."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from netloupe import limits
from netloupe.errors import ModelError, printable
from netloupe.storage.addresses import AbsentError, Address, explaining, file_system
from netloupe.storage.folder import Folder
from netloupe.storage.source import Source
from netloupe.storage.spool import SpooledSource

_BLOCK = 2**16
_MOST_BLOCKS_AHEAD = 64
_BLOCKS_KEPT = 128
_REQUEST_BYTES = _BLOCK * _MOST_BLOCKS_AHEAD
_QUIET_SECONDS = 0.3


def open_address(address: str) -> tuple[Source, Folder]:
    """The file at an address, and the place of its companions."""
    place = Address.parse(address)
    files = file_system(place)
    return _open(files, place), _RemoteFolder(files, place)


def _open(files: Any, address: Address) -> Source:
    with explaining(address):
        file = files.open(address.path, "rb", block_size=_BLOCK, cache_type="none")
    if file.size is None:
        return SpooledSource(address.name, _download(file, address, None))
    return _RangedSource(files, file, address)


def _download(file: Any, address: Address, size: int | None) -> Iterator[bytes]:
    with explaining(address), file, _Progress(address.name, size) as progress:
        while piece := file.read(_REQUEST_BYTES):
            progress.advance(len(piece))
            limits.UPLOAD_BYTES.check(progress.done, str(address))
            yield piece


class _RangedSource(Source):
    """Small reads go through a cache of blocks. If the server turns out to have no ranges, it is downloaded once."""

    __slots__ = ("_address", "_ahead", "_blocks", "_file", "_files", "_lock", "_next_block", "_whole")

    def __init__(self, files: Any, file: Any, address: Address) -> None:
        super().__init__(address.name, file.size)
        self._files = files
        self._file = file
        self._address = address
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        self._ahead = 1
        self._next_block = -1
        self._whole: Source | None = None
        self._lock = threading.Lock()

    def fetch(self, offset: int, length: int) -> bytes:
        with self._lock:
            if length > _BLOCK:
                return self._fetch_long(offset, length)
            first, skipped = divmod(offset, _BLOCK)
            data = self._block(first)[skipped : skipped + length] if length else b""
            return data if len(data) == length else data + self._block(first + 1)[: length - len(data)]

    def _fetch_long(self, offset: int, length: int) -> bytes:
        parts = []
        with _Progress(self.name, length) as progress:
            for start in range(offset, offset + length, _REQUEST_BYTES):
                parts.append(self._request(start, min(_REQUEST_BYTES, offset + length - start)))
                progress.advance(len(parts[-1]))
        return b"".join(parts)

    def _block(self, index: int) -> bytes:
        if index not in self._blocks:
            # A reader that goes straight on gets more each time; one that jumps over weights gets little.
            self._ahead = min(2 * self._ahead, _MOST_BLOCKS_AHEAD) if index == self._next_block else 1
            self._next_block = index + self._ahead
            data = self._request(index * _BLOCK, min(self._ahead * _BLOCK, self.size - index * _BLOCK))
            for start in range(0, len(data), _BLOCK):
                self._blocks[index + start // _BLOCK] = data[start : start + _BLOCK]
        self._blocks.move_to_end(index)
        while len(self._blocks) > _BLOCKS_KEPT:
            self._blocks.popitem(last=False)
        return self._blocks[index]

    def _request(self, offset: int, length: int) -> bytes:
        data = self._whole.read(offset, length) if self._whole else self._request_range(offset, length)
        if len(data) != length:
            raise ModelError(f"{self._address}: has changed since it was opened. Open it again.")
        return data

    def _request_range(self, offset: int, length: int) -> bytes:
        with explaining(self._address):
            try:
                self._file.seek(offset)
                return bytes(self._file.read(length))
            except ValueError:  # how fsspec says that a web server has ignored the range
                if not self._address.is_web:
                    raise
            stream = self._files.open(self._address.path, "rb", block_size=0)
        self._whole = SpooledSource(self.name, _download(stream, self._address, self.size))
        return self._whole.read(offset, length)


class _RemoteFolder(Folder):
    """A web server's folders can't be listed, so companions there are asked for by name."""

    def __init__(self, files: Any, address: Address) -> None:
        self._files = files
        self._address = address
        self._names: list[str] | None = [] if address.is_web else None
        self._found: dict[tuple[str, ...], Source | None] = {}

    def names(self) -> list[str]:
        if self._names is None:
            self._names = []
            with contextlib.suppress(AbsentError), explaining(self._address):
                entries = self._files.ls(self._address.folder, detail=True)
                self._names = sorted(entry["name"].rpartition("/")[2] for entry in entries if entry["type"] == "file")
        return self._names

    def find(self, parts: tuple[str, ...]) -> Source | None:
        if parts not in self._found:
            try:
                self._found[parts] = _open(self._files, self._address.beside(parts))
            except AbsentError:
                self._found[parts] = None
        return self._found[parts]


class _Progress:
    """One line on a terminal, which appears if a transfer is slow and is wiped when it ends."""

    def __init__(self, name: str, total: int | None) -> None:
        self.done = 0
        self._name = printable(name)[:40]
        self._total = f" of {total / limits.MIB:,.1f}" if total else ""
        self._due = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def advance(self, count: int) -> None:
        self.done += count
        if time.monotonic() >= self._due and sys.stderr and sys.stderr.isatty():
            self._due = time.monotonic() + _QUIET_SECONDS
            line = f"Fetching {self._name}: {self.done / limits.MIB:,.1f}{self._total} MiB"
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> _Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
