"""Telling a safetensors file, or the index of its shards, by its first bytes."""

from __future__ import annotations

import re

from netloupe.formats import Context


def is_index(context: Context) -> bool:
    text = context.head_text
    return bool(re.match(r'\s*\{\s*"', text) and re.search(r'"weight_map"\s*:\s*\{', text))


def detect(context: Context) -> bool:
    has_header = re.match(rb'(?s).{4}\0{4}\{\s*["}]', context.head)
    return bool(has_header) or (is_index(context) and ".safetensors" in context.head_text.lower())
