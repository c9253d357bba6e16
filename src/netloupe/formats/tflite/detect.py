"""Recognising a TFLite file by its first bytes."""

from __future__ import annotations

from netloupe.formats import Context


def detect(context: Context) -> bool:
    return context.head[4:8] == b"TFL3"
