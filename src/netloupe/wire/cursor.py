"""Reading a source from front to back."""

from __future__ import annotations

import struct
from typing import Any

from netloupe.errors import ModelError
from netloupe.storage import Source

_WINDOW = 1024


class Cursor:
    def __init__(self, source: Source, position: int = 0, byte_order: str = "<") -> None:
        self.source = source
        self.position = position
        self.byte_order = byte_order
        self.what = "its content"
        """What is being read, for the message if the source ends too soon."""
        self._window = b""
        self._window_start = position

    def take(self, length: int) -> bytes:
        start = self.position - self._window_start
        if start + length > len(self._window):
            ahead = min(_WINDOW, self.source.size - self.position)
            self._window = self.source.read(self.position, max(length, ahead), self.what)
            self._window_start, start = self.position, 0
        self.position += length
        return self._window[start : start + length]

    def skip(self, length: int) -> Source:
        """Advance by `length` bytes, and return them as a source without reading them."""
        part = self.source.slice(self.position, length, self.what)
        self.position += length
        return part

    def number(self, code: str) -> Any:
        """One number, by its `struct` code."""
        layout = self.byte_order + code
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def error(self, cause: str) -> ModelError:
        return ModelError(f"{self.source.name}: at byte {self.position:,}: {cause}")
