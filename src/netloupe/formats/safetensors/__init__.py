"""safetensors files, and the index of a sharded one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.safetensors.detect import detect, is_index

if TYPE_CHECKING:
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.safetensors.reader import read_file, read_index

    return read_index(context) if is_index(context) else read_file(context)


FORMAT = Format("safetensors", "safetensors", (".safetensors", ".safetensors.index.json"), detect, _read)
