"""Recognising Core ML's files among other protobuf and JSON files."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from netloupe.errors import ModelError

if TYPE_CHECKING:
    from netloupe.formats import Context

VERSION, DESCRIPTION, IS_UPDATABLE = 1, 2, 10
FIRST_KIND = 200
"""The lowest field number for a model's kind. A model has exactly one field at or above it."""


def detect(context: Context) -> bool:
    return is_manifest(context) or is_compiled(context) or _is_specification(context)


def is_manifest(context: Context) -> bool:
    name, is_small = context.name.lower(), context.source.size <= len(context.head)
    return is_small and "manifest" in name and '"itemInfoEntries"' in context.head_text


def is_compiled(context: Context) -> bool:
    return context.name.lower() == "coremldata.bin"


def _is_specification(context: Context) -> bool:
    """Whether the top-level fields are a Core ML model's. There is no magic number, and ONNX also starts with 1, 2."""
    head = context.head
    if len(head) < 3 or head[0] != VERSION << 3 or not 0 < head[1] < 64:
        return False
    from netloupe.wire.protobuf import BYTES, VARINT, scan

    is_named, position = context.name.lower().endswith(".mlmodel"), 2
    try:
        for number, (wire_type, _, end) in islice(scan(context.source, position), 8):
            if number >= FIRST_KIND and wire_type == BYTES:
                return True
            if (number, wire_type) not in ((DESCRIPTION, BYTES), (IS_UPDATABLE, VARINT)):
                return False
            position = end if wire_type == BYTES else position + 2
    except ModelError:  # cut short or damaged: the reader says where
        tag = context.source.read(position, min(2, context.source.size - position))
        is_kind = len(tag) == 2 and tag[0] & 0x87 == 0x80 | BYTES and (tag[0] & 127 | tag[1] << 7) >> 3 >= FIRST_KIND
        return (position > 2 and is_kind) or (is_named and head[2] == DESCRIPTION << 3 | BYTES)
    return is_named and position > 2
