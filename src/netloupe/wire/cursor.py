"""Reading a source from front to back."""

from __future__ import annotations

import struct
from typing import Any

from netloupe.errors import ModelError
from netloupe.storage import Source


class Cursor:
    def __init__(self, source: Source, position: int = 0, byte_order: str = "<") -> None:
        self.source = source
        self.position = position
        self.byte_order = byte_order
        self.what = "its content"
        """What is being read, for the message if the source ends too soon."""

    def take(self, length: int) -> bytes:
        data = self.source.read(self.position, length, self.what)
        self.position += length
        return data

    def skip(self, length: int) -> Source:
        """The bytes that are passed over, unread."""
        part = self.source.slice(self.position, length, self.what)
        self.position += length
        return part

    def number(self, code: str) -> Any:
        """One number, by its `struct` code."""
        layout = self.byte_order + code
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def error(self, cause: str) -> ModelError:
        return ModelError(f"{self.source.name}: at byte {self.position:,}: {cause}")
