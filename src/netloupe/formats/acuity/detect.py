"""Recognising an Acuity graph, and finding the one that a companion file belongs to."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source

_COMPANION_ENDINGS = ("_inputmeta.yml", ".quantize", ".data")


def detect(context: Context) -> bool:
    text = context.head_text
    if not re.match(r'\s*\{\s*"', text):
        return False
    has_header = re.search(r'"MetaData"\s*:\s*\{', text)
    has_layers = re.search(r'"Layers"\s*:\s*\{', text)
    # A truncated file may end before its layers, and one with sorted keys has its header after them.
    return bool((has_header and (has_layers or '"AcuityVersion"' in text)) or (has_layers and '"op"' in text))


def find_structure(context: Context) -> Source | None:
    if not context.name.lower().endswith(_COMPANION_ENDINGS):
        return None
    stem = context.stem(*_COMPANION_ENDINGS)
    graph = context.companion(f"{stem}.json", f"{stem}.quantize.json")
    return graph if graph and detect(Context(graph)) else None
