"""Recognising a GGUF file by its magic number."""

from __future__ import annotations

from netloupe.formats import Context


def detect(context: Context) -> bool:
    return context.head.startswith(b"GGUF")
