"""Text as people really save it: any byte-order mark, UTF-16 and UTF-32, legacy encodings, any line ending."""

from __future__ import annotations

import io
import json

from netloupe import budget, limits
from netloupe.storage.source import Source

# GB2312 is the commonly used subset of GBK. Full GBK would misread an accented letter and the next byte as one Chinese
# character. Latin-1 accepts all bytes, so one of these encodings always fits.
_BYTE_ENCODINGS = ["utf_8", "gb2312", "cp1252", "latin_1"]


def wide_or_marked_encoding(head: bytes) -> str | None:
    """The encoding of text that has a byte-order mark or is UTF-16 or UTF-32. Most runtimes refuse such a file."""
    encoding = json.detect_encoding(head)
    return None if encoding == "utf-8" else encoding


def decode_text(data: bytes) -> str:
    """Decode text in its detected encoding, and turn all line endings into line feeds. This never fails."""
    return _decode(data, wide_or_marked_encoding(data) or _byte_encoding(data))


def _byte_encoding(data: bytes) -> str:
    if data.isascii():  # true of most files, which are spared an import that would delay the first picture
        return "ascii"
    from charset_normalizer import from_bytes

    # Model files are not prose, and scoring them as prose misreads some UTF-8. With no sample, only validity counts.
    return from_bytes(data, steps=1, chunk_size=0, cp_isolation=_BYTE_ENCODINGS, preemptive_behaviour=False)[0].encoding


def _decode(data: bytes, encoding: str) -> str:
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def read_text(source: Source) -> str:
    limits.TEXT_BYTES.check(source.size, source.name)
    budget.spend(source.size // budget.TEXT_BYTES, source.name)
    data = source.read()
    budget.spend(max(map(data.count, b"\n\r")), source.name)
    return decode_text(data)


def peek_text(source: Source, length: int = 2**16) -> str:
    """The start of any file as text, for format detection. Undecodable bytes become the control character SUB."""
    head = source.head(length)
    return _decode(head, json.detect_encoding(head)).replace("\ufffd", "\x1a")
