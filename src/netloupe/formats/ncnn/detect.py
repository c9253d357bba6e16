"""Detecting ncnn's files by their content, and finding the structure file that belongs to a weight file."""

from __future__ import annotations

import re
import struct
from typing import TYPE_CHECKING

from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source

MAGIC = 7767517
BINARY_MAGIC = struct.pack("<i", MAGIC)

WEIGHT_SUFFIXES = {
    ".param.bin": ".bin",
    ".param": ".bin",
    ".params": ".bin",
    ".ncnnmodel": ".bin",
    ".cfg.ncnn": ".weights.ncnn",
}
"""The suffix of the weight file, for each suffix of the structure file."""

_COMMENTS = r"\s*(?:#.*\n\s*)*"
# Files from before October 2017 have no magic number. After the two counts comes an Input layer.
_FIRST_BINARY_INPUT = struct.pack("<4i", 16, 0, 1, 0)
_FIRST_TEXT_INPUT = r"\d+[ \t]+\d+[ \t]*\n\s*(?:Input|MemoryData)\s+\S+\s+0\s"


def has_text_magic(context: Context) -> bool:
    return re.match(rf"{_COMMENTS}{MAGIC}(?!\S)", context.head_text) is not None


def is_pnnx(context: Context) -> bool:
    """Whether a file is pnnx's. The input layer decides, since an ncnn file may keep other pnnx operators."""
    if "pnnx." not in context.head_text or not has_text_magic(context):
        return False
    first_input = re.search(r"(?m)^[ \t]*(pnnx\.Input|Input)[ \t]", context.head_text)
    return first_input is not None and first_input[1] != "Input"


def is_binary(context: Context) -> bool:
    return context.head.startswith(BINARY_MAGIC) or context.head[8:24] == _FIRST_BINARY_INPUT


def detect(context: Context) -> bool:
    if has_text_magic(context):
        return not is_pnnx(context)
    return is_binary(context) or re.match(_COMMENTS + _FIRST_TEXT_INPUT, context.head_text) is not None


def find_structure(context: Context) -> Source | None:
    for structure_suffix, weight_suffix in WEIGHT_SUFFIXES.items():
        if context.name.lower().endswith(weight_suffix):
            source = context.folder.open(context.stem(weight_suffix) + structure_suffix)
            if source and detect(Context(source)):
                return source
    return None
