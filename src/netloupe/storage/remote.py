"""Models at an http(s), s3 or hf address. If the server allows, only the byte ranges that are read are fetched."""

from __future__ import annotations

import contextlib
import threading

from cachetools import LRUCache

from netloupe.storage.addresses import Address
from netloupe.storage.folder import Folder
from netloupe.storage.progress import Progress
from netloupe.storage.remote_errors import AbsentError
from netloupe.storage.services import RemoteFile, Service, connect
from netloupe.storage.source import IsFolderError, Source

_BLOCK = 2**16
_MAX_BLOCKS_AHEAD = 64
_BLOCKS_KEPT = 128
_REQUEST_BYTES = _BLOCK * _MAX_BLOCKS_AHEAD


def open_address(address: str) -> tuple[Source, Folder]:
    """Open the file at an address. Also returns the folder in which to look for its companion files."""
    place = Address.parse(address)
    service = connect(place)
    return _RemoteSource(place.name, service.open(place)), _RemoteFolder(service, place)


class _RemoteSource(Source):
    """A remote file as a `Source`. Small reads go through a cache of blocks."""

    __slots__ = ("_ahead", "_blocks", "_file", "_lock", "_next_block")

    def __init__(self, name: str, file: RemoteFile) -> None:
        super().__init__(name, file.size)
        self._file = file
        self._blocks: LRUCache[int, bytes] = LRUCache(_BLOCKS_KEPT)
        self._ahead = 1
        self._next_block = -1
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
        with Progress(self.name, length) as progress:
            for start in range(offset, offset + length, _REQUEST_BYTES):
                parts.append(self._file.read(start, min(_REQUEST_BYTES, offset + length - start)))
                progress.advance(len(parts[-1]))
        return b"".join(parts)

    def _block(self, index: int) -> bytes:
        if index not in self._blocks:
            # The read-ahead doubles while reads are sequential, and resets when the reader skips over weights.
            self._ahead = min(2 * self._ahead, _MAX_BLOCKS_AHEAD) if index == self._next_block else 1
            self._next_block = index + self._ahead
            data = self._file.read(index * _BLOCK, min(self._ahead * _BLOCK, self.size - index * _BLOCK))
            for start in range(0, len(data), _BLOCK):
                self._blocks[index + start // _BLOCK] = data[start : start + _BLOCK]
        return self._blocks[index]


class _RemoteFolder(Folder):
    def __init__(self, service: Service, address: Address) -> None:
        self._service = service
        self._address = address
        self._names: list[str] | None = None
        self._found: dict[tuple[str, ...], Source | None] = {}

    def names(self) -> list[str]:
        if self._names is None:
            self._names = []
            with contextlib.suppress(AbsentError):
                self._names = self._service.names_beside(self._address)
        return self._names

    def find(self, parts: tuple[str, ...]) -> Source | None:
        if parts not in self._found:
            address = self._address.beside(parts)
            try:
                self._found[parts] = _RemoteSource(address.name, self._service.open(address))
            except (AbsentError, IsFolderError):
                self._found[parts] = None
        return self._found[parts]
