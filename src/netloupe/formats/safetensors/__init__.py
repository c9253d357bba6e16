"""safetensors files, and the index of a sharded one."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netloupe.formats import Context, Format

if TYPE_CHECKING:
    from netloupe.model import Model


def _is_index(context: Context) -> bool:
    text = context.head_text
    return bool(re.match(r'\s*\{\s*"', text) and re.search(r'"weight_map"\s*:\s*\{', text))


def _detect(context: Context) -> bool:
    has_header = re.match(rb'(?s).{4}\0{4}\{\s*["}]', context.head)
    return bool(has_header) or (_is_index(context) and ".safetensors" in context.head_text.lower())


def _read(context: Context) -> Model:
    from netloupe.formats.safetensors.reader import read_file, read_index

    return read_index(context) if _is_index(context) else read_file(context)


FORMAT = Format("safetensors", "safetensors", (".safetensors", ".safetensors.index.json"), _detect, _read)
