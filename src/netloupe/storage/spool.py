"""A stream as a `Source`. The bytes read so far are kept in an anonymous temporary file."""

from __future__ import annotations

import math
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.storage.source import Source

_KEPT_IN_MEMORY = limits.MIB


class SpooledSource(Source):
    __slots__ = ("__weakref__", "_failure", "_file", "_filled", "_local_file", "_lock", "_pieces")

    def __init__(
        self, name: str, pieces: Iterator[bytes], size: int | None = None, local_file: Path | None = None
    ) -> None:
        """`pieces` must enforce the limits itself and raise only ModelError. Without `size`, it is read at once."""
        self.name = name
        self._pieces = pieces
        self._local_file = local_file
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        self._filled = 0
        self._failure: ModelError | None = None
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        super().__init__(name, self._fill(math.inf) if size is None else size)

    @property
    def local_file(self) -> Path | None:
        return self._local_file

    def _fill(self, end: float) -> int:
        """Read the stream up to byte `end`, and return the number of bytes now available."""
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
            except OSError as error:
                self._failure = ModelError(f"{self.name}: can't be kept in a temporary file: {error.strerror}")
        return self._filled

    def fetch(self, offset: int, length: int) -> bytes:
        with self._lock:
            if self._fill(offset + length) < offset + length:
                raise ModelError(f"{self.name}: ends at byte {self._filled:,}, though it is said to have {self.size:,}")
            self._file.seek(offset)
            return self._file.read(length)
