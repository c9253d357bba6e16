"""GGUF, the weight files of llama.cpp and other ggml programs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.gguf.detect import detect

if TYPE_CHECKING:
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.gguf.reader import read

    return read(context)


FORMAT = Format("gguf", "GGUF", (".gguf",), detect, _read)
