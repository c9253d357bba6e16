"""The finding for a text file that netloupe can decode, but whose encoding the format's runtime does not support."""

from __future__ import annotations

from netloupe.model import Finding


def encoding_fault(encoding: str, file: str = "the file") -> Finding:
    """The error for an unsupported encoding. Its detail `encoding` tells conversion that the model itself is valid."""
    form = "starts with a byte-order mark" if encoding == "utf-8-sig" else f"is in {encoding.upper()}"
    message = f"{file} {form}, which the runtime can't read. Save it as UTF-8 without a mark."
    return Finding("error", "runtime-rejects", message, details={"encoding": encoding})
