"""Recognising a safetensors file, or the index of its shards, by its first bytes."""

from __future__ import annotations

import re

from netloupe.formats import Context
from netloupe.formats.detection import index_of_shards


def is_index(context: Context) -> bool:
    return index_of_shards(context) == "safetensors"


def detect(context: Context) -> bool:
    return bool(re.match(rb'(?s).{4}\0{4}\{\s*["}]', context.head)) or is_index(context)
