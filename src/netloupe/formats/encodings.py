"""The finding for a text file that netloupe reads, but that its runtime, which takes bytes as they come, can't."""

from __future__ import annotations

from netloupe.model import Finding


def encoding_fault(encoding: str, file: str = "the file") -> Finding:
    """The detail `encoding` tells conversion that the model itself is sound."""
    form = "starts with a byte-order mark" if encoding == "utf-8-sig" else f"is in {encoding.upper()}"
    message = f"{file} {form}, which the runtime can't read. Save it as UTF-8 without a mark."
    return Finding("error", "runtime-rejects", message, details={"encoding": encoding})
