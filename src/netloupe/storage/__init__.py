"""Reads a model's bytes from files, memory, archives and URLs."""

from netloupe.storage.folder import Folder, LocalFolder, MemoryFolder
from netloupe.storage.source import BytesSource, FileSource, Source
from netloupe.storage.text import decode_text, peek_text, read_text

__all__ = [
    "BytesSource",
    "FileSource",
    "Folder",
    "LocalFolder",
    "MemoryFolder",
    "Source",
    "decode_text",
    "peek_text",
    "read_text",
]
