"""The files in which pnnx keeps a PyTorch model on its way to ncnn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.pnnx.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _catalog() -> Catalog:
    from netloupe.formats.pnnx.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    from netloupe.formats.pnnx.reader import read

    return read(context, context.catalog(_catalog()))


FORMAT = Format("pnnx", "pnnx", (".pnnx.param", ".pnnx.bin"), detect, _read, _catalog, find_structure)
