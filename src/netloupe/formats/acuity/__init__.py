"""VeriSilicon's Acuity: a JSON graph, with weights, encodings and input descriptions in companion files."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netloupe.formats import Context, Format

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model
    from netloupe.storage import Source

_COMPANION_ENDINGS = ("_inputmeta.yml", ".quantize", ".data")


def _detect(context: Context) -> bool:
    text = context.head_text
    if not re.match(r'\s*\{\s*"', text):
        return False
    has_header = re.search(r'"MetaData"\s*:\s*\{', text)
    has_layers = re.search(r'"Layers"\s*:\s*\{', text)
    # A cut file may end before its layers, and one with sorted keys has its header after them.
    return bool((has_header and (has_layers or '"AcuityVersion"' in text)) or (has_layers and '"op"' in text))


def _read(context: Context) -> Model:
    from netloupe.formats.acuity.reader import read

    return read(context, context.catalog(_catalog()))


def _catalog() -> Catalog:
    from netloupe.catalog import builtin_catalog

    return builtin_catalog(__file__)


def _find_structure(context: Context) -> Source | None:
    if not context.name.lower().endswith(_COMPANION_ENDINGS):
        return None
    stem = context.stem(*_COMPANION_ENDINGS)
    graph = context.companion(f"{stem}.json", f"{stem}.quantize.json")
    return graph if graph and _detect(Context(graph)) else None


FORMAT = Format("acuity", "Acuity", (".json",), _detect, _read, _catalog, _find_structure)
