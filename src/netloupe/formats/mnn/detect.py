"""Recognising an MNN file, which has no magic number, by a plausible root table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source

_MAX_ROOT_OFFSET = 128
"""Largest offset of the root table. Builders put it first, right after its vtable."""
_MAX_FIELDS = 24


def detect(context: Context) -> bool:
    """Whether a file is MNN's. A truncated one counts if it is named .mnn; otherwise its first layer must be whole."""
    head = context.head
    if len(head) < 16 or any(head[1:4]) or head[0] % 4 or not 0 < head[0] <= _MAX_ROOT_OFFSET:
        return False
    from netloupe.wire.flatbuffers import FlatBuffer

    root = FlatBuffer(context.source).root()
    if not (root.has(3) and root.has(7) and root.slot_count <= _MAX_FIELDS):
        return False
    if context.name.lower().endswith(".mnn"):
        return True
    has_identifier, names = head[4:8].isalnum(), root.count(7)
    if has_identifier or not 0 < root.count(3) <= limits.LAYERS.most:
        return False
    first = root.tables(3)[0]
    return 0 < first.count(4) <= names and all(0 <= number < names for number in first.numbers(4, "i"))


def find_structure(context: Context) -> Source | None:
    """The model beside a weight file."""
    return context.companion(context.stem(".weight")) if context.name.lower().endswith(".mnn.weight") else None
