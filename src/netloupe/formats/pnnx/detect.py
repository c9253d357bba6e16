"""Finding the structure file that belongs to a weight file. ncnn's detection recognises the structure file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context
from netloupe.formats.ncnn.detect import is_pnnx

if TYPE_CHECKING:
    from netloupe.storage import Source


def detect(context: Context) -> bool:
    return is_pnnx(context)


def find_structure(context: Context) -> Source | None:
    source = context.folder.open(context.stem() + ".param") if context.name.lower().endswith(".bin") else None
    return source if source and is_pnnx(Context(source)) else None
