"""The files in which pnnx keeps a PyTorch model on its way to ncnn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.ncnn import is_pnnx

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model
    from netloupe.storage import Source


def _find_structure(context: Context) -> Source | None:
    source = context.folder.open(context.stem() + ".param") if context.name.lower().endswith(".bin") else None
    return source if source and is_pnnx(Context(source)) else None


def _catalog() -> Catalog:
    from netloupe.formats.pnnx.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    from netloupe.formats.pnnx.reader import read

    return read(context, context.catalog(_catalog()))


FORMAT = Format("pnnx", "pnnx", (".pnnx.param", ".pnnx.bin"), is_pnnx, _read, _catalog, _find_structure)
