"""Text as people really save it: any byte-order mark, UTF-16, legacy encodings, any line ending."""

from __future__ import annotations

import codecs

from netloupe import budget, limits
from netloupe.storage.source import Source

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_IS_HIGH = bytes(byte > 127 for byte in range(256))


def wide_or_marked_encoding(head: bytes) -> str | None:
    """The encoding, if the text is more than plain bytes: most runtimes refuse such a file."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:8:2], head[1:8:2]
    if len(odd) == 4 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) == 4 and all(odd) and not any(even):
        return "utf-16-be"
    return None


def decode_text(data: bytes) -> str:
    """Never fails. Lines end in a line feed alone."""
    encoding = wide_or_marked_encoding(data[:8])
    if encoding and encoding != "utf-8-sig":
        text = data.decode(encoding, errors="replace")
    else:
        data = data.removeprefix(codecs.BOM_UTF8)
        try:
            text = data.decode("utf-8")
        except UnicodeDecodeError:  # by line, so that one odd comment does not garble UTF-8 names elsewhere
            text = "\n".join(map(_decode_line, data.split(b"\n")))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decode_line(line: bytes) -> str:
    try:
        return line.decode("utf-8")
    except UnicodeDecodeError:
        pass
    try:
        # Accented letters stand alone among ASCII ones; both bytes of a common GBK character are high.
        if b"\1" not in line.translate(_IS_HIGH).replace(b"\1\1", b""):
            return line.decode("gbk")
    except UnicodeDecodeError:
        pass
    return line.decode("latin-1")


def read_text(source: Source) -> str:
    limits.TEXT_BYTES.check(source.size, source.name)
    budget.spend(source.size // budget.TEXT_BYTES, source.name)
    data = source.read()
    lines = max(map(data.count, b"\n\r"))
    budget.spend(lines if data.isascii() else 3 * lines, source.name)  # each may have an encoding of its own
    return decode_text(data)


def peek_text(source: Source, length: int = 2**16) -> str:
    """The start of a source as text, for detection."""
    return decode_text(source.head(length))
