"""Recognising a cfg file by its content, and finding the cfg file that belongs to a weight file."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source

# Other programs' settings have a [net] or a [network] too, so a size or a layer must follow.
_FIRST_SECTION = r"(?im)^[^\S\n]*\[[^\S\n]*(?:(network|net)|convolutional)?[^\S\n]*(\])?"
_SIZE_OR_LAYER = (
    r"(?im)^[^\S\n]*(?:(?:channels|inputs)[^\S\n]*=[^\S\n]*\d|\[(?:conv|convolutional|connected|maxpool)\])"
)
_WEIGHT_NAME = r"(?i)(.+)\.(?:weights|backup|conv\.\d+)"
_CHECKPOINT = r"(?i)_(?:best|final|last|ema|\d+)$"


def detect(context: Context) -> bool:
    text = context.head_text
    first = None if "\0" in text[:256] else re.search(_FIRST_SECTION, text)
    if first is None or not first[2]:
        return False
    if context.name.lower().endswith(".cfg") and (first[1] or "").lower() == "net":
        return True
    return re.search(_SIZE_OR_LAYER, text) is not None and (bool(first[1]) or "conv" in first[0].lower())


def find_structure(context: Context) -> Source | None:
    """The cfg file for a weight file: x.cfg for x_best.weights, x_1000.weights or x.conv.29 (its first 29 layers)."""
    if named := re.fullmatch(_WEIGHT_NAME, context.name):
        for stem in dict.fromkeys((named[1], re.sub(_CHECKPOINT, "", named[1]))):
            source = context.folder.open(f"{stem}.cfg")
            if source and detect(Context(source)):
                return source
    return None
