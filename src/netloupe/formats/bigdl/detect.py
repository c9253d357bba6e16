"""Detecting BigDL's files."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source

WEIGHT_FILE_MAGIC = b"\0\0\x0e\x89"
SUFFIXES = (".bigdl", ".model")
_FIRST_TAGS = b"\x0a\x12\x1a\x22\x2a\x3a"


def file_kind(context: Context) -> Literal["binary", "definition", "java"] | None:
    """Which of BigDL's files it is, if any.

    The root's class name comes after all its children, but the first leaf's is near the start.
    """
    head = context.head
    if head.startswith(b"\xac\xed\0\x05"):
        return "java" if b"com.intel.analytics." in head else None
    if head[:1] in _FIRST_TAGS and re.search(rb"(?s):[\x15-\x7f]com\.intel\.analytics\.|\n\x0bmodule_tags\x12", head):
        return "binary"
    starts_with_field = r"(?m)^\s{0,8}(name|subModules|moduleType|weight)\s{0,8}[:{]"
    if re.search(r"""\bmoduleType\s*:\s*["']""", context.head_text) and re.search(starts_with_field, context.head_text):
        return "definition"
    return None


def detect(context: Context) -> bool:
    return file_kind(context) is not None


def find_structure(context: Context) -> Source | None:
    if not context.head.startswith(WEIGHT_FILE_MAGIC):
        return None
    names = context.neighbours(*SUFFIXES)
    source = context.companion(*(context.stem() + suffix for suffix in SUFFIXES), *(names if len(names) == 1 else ()))
    return source if source and detect(Context(source)) else None
