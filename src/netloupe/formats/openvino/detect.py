"""Recognising an IR file by its content, and finding the one that a weight file belongs to."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source


def detect(context: Context) -> bool:
    """Whether the root element is `net` with layers or an integer version, unlike PNML's or a road network's `net`."""
    text = context.head_text
    if not text[:256].lstrip().startswith("<"):
        return False
    first = re.search(r"<(?![?!])", re.sub(r"(?s)<!--.*?(?:-->|$)", "", text))
    root = first.string[first.start() :] if first else ""
    if not re.match(r"(?i)<net[\s>]", root):
        return False
    return "<layers" in root or re.match(r"""<[^<>]*\sversion\s*=\s*["']\d+["']""", root) is not None


def find_structure(context: Context) -> Source | None:
    source = context.folder.open(context.stem(".bin") + ".xml") if context.name.lower().endswith(".bin") else None
    return source if source and detect(Context(source)) else None
