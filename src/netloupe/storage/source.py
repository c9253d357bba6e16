"""`Source`: a sequence of bytes that is read on demand, with every offset checked."""

from __future__ import annotations

import os
import stat
from abc import ABC, abstractmethod
from pathlib import Path

from netloupe.errors import ModelError
from netloupe.storage.names import from_system

_BLOCK = 2**16


class IsFolderError(ModelError):
    """A folder was named where a file is needed."""


class Source(ABC):
    """Bytes that are read on demand, safely from several threads. Messages refer to the source by `name`."""

    __slots__ = ("name", "size")

    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.size = size

    @property
    def local_file(self) -> Path | None:
        """The local file that holds these bytes and nothing else, possibly compressed. `None` if there is none."""
        return None

    @abstractmethod
    def fetch(self, offset: int, length: int) -> bytes:
        """Return exactly these bytes. Callers use `read`, which checks the range first."""

    def read(self, offset: int = 0, length: int | None = None, what: str = "its content") -> bytes:
        length = self.size - offset if length is None else length
        self.require(offset, length, what)
        return self.fetch(offset, length)

    def head(self, length: int) -> bytes:
        """The first bytes, or all of a shorter source."""
        return self.fetch(0, min(length, self.size))

    def slice(self, offset: int, length: int, what: str = "its content", name: str | None = None) -> Source:
        """A part of this source. Nothing is read."""
        self.require(offset, length, what)
        return _Slice(self, offset, length, name or self.name)

    def require(self, offset: int, length: int, what: str) -> None:
        """Raise `ModelError` if a range is outside the source. `what` names its owner, such as "layer conv4"."""
        if offset < 0 or length < 0:
            raise ModelError(f"{self.name}: {what} has a negative offset or size. The file is damaged.")
        if offset + length > self.size:
            raise ModelError(
                f"{self.name}: ends at byte {self.size:,}, but {what} needs {length:,} bytes "
                f"from byte {offset:,}. Is the file cut short?"
            )


class BytesSource(Source):
    __slots__ = ("_data",)

    def __init__(self, name: str, data: bytes) -> None:
        super().__init__(name, len(data))
        self._data = data

    def fetch(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]


class _Slice(Source):
    __slots__ = ("_start", "_whole")

    def __init__(self, whole: Source, start: int, size: int, name: str) -> None:
        super().__init__(name, size)
        self._whole = whole
        self._start = start

    def fetch(self, offset: int, length: int) -> bytes:
        return self._whole.fetch(self._start + offset, length)


class FileSource(Source):
    """A local file. It is neither mapped nor kept open, so a writer can't crash us and we never block a writer."""

    __slots__ = ("_block", "_identity", "path")

    def __init__(self, path: Path) -> None:
        try:
            status = path.stat()
        except FileNotFoundError:
            raise ModelError(f"{path}: no such file") from None
        except (OSError, ValueError) as error:
            raise ModelError(f"{path}: can't be read: {getattr(error, 'strerror', error)}") from None
        if stat.S_ISDIR(status.st_mode):
            raise IsFolderError(f"{path}: is a folder. Name a file inside it.")
        if not stat.S_ISREG(status.st_mode):
            raise ModelError(f"{path}: is not a regular file")
        super().__init__(from_system(path.name), status.st_size)
        self.path = path.absolute()
        self._identity = _identity(status)
        self._block = (0, b"")

    @property
    def local_file(self) -> Path:
        return self.path

    def fetch(self, offset: int, length: int) -> bytes:
        if length >= _BLOCK:
            return self._read_file(offset, length)
        start, block = self._block
        if offset < start or offset + length > start + len(block):
            start, block = self._block = offset, self._read_file(offset, min(_BLOCK, self.size - offset))
        return block[offset - start : offset - start + length]

    def _read_file(self, offset: int, length: int) -> bytes:
        try:
            with open(self.path, "rb", opener=_open_without_waiting) as file:
                data = b""
                if _identity(os.fstat(file.fileno())) == self._identity:
                    file.seek(offset)
                    data = file.read(length)
                unchanged = _identity(os.fstat(file.fileno())) == self._identity
        except OSError as error:
            raise ModelError(f"{self.name}: can't be read: {error.strerror}") from None
        if not unchanged or len(data) != length:
            raise ModelError(f"{self.name}: has changed since it was opened. Open it again.")
        return data


def _open_without_waiting(path: str, flags: int) -> int:
    """Open without blocking. If a pipe has replaced the file, a plain open would wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ino
