"""Recognising an ONNX model among protobuf files, and finding the model that external data belongs to."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from netloupe.errors import ModelError

if TYPE_CHECKING:
    from netloupe.formats import Context
    from netloupe.storage import Source

_NUMBER_FIELDS = (1, 5)
_MESSAGE_FIELDS = (2, 3, 4, 6, 7, 8, 14, 20, 25, 26)
_IR_VERSION, _GRAPH = 1, 7


def detect(context: Context) -> bool:
    """Whether the top-level field numbers and wire types are a ModelProto's. ONNX has no magic number."""
    from netloupe.wire.protobuf import BYTES, VARINT, scan

    head = context.head
    has_version = len(head) > 2 and head[0] == _IR_VERSION << 3 and 0 < head[1] < 64
    seen: set[int] = set()
    try:
        for number, (wire_type, _, _) in islice(scan(context.source), 256):
            if number not in {VARINT: _NUMBER_FIELDS, BYTES: _MESSAGE_FIELDS}.get(wire_type, ()):
                return False
            seen.add(number)
            if seen >= {_IR_VERSION, _GRAPH}:
                return True
    except ModelError:  # cut short or damaged: the reader says where
        return has_version and head[2] & 7 == BYTES and head[2] >> 3 in _MESSAGE_FIELDS
    return has_version and len(seen) > 1 and context.name.lower().endswith(".onnx")


def find_structure(context: Context) -> Source | None:
    """Given a file of external data, find the model file beside it."""
    if not context.name.lower().endswith((".data", ".onnx_data")):
        return None
    stem = context.stem(".onnx.data", ".onnx_data", ".data")
    return context.companion(f"{stem}.onnx")
