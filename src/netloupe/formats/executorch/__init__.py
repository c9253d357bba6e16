"""ExecuTorch: programs (.pte), and the files that hold their weights (.ptd)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.executorch.detect import detect

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _catalog() -> Catalog:
    from netloupe.formats.executorch.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    from netloupe.formats.executorch.reader import read

    return read(context)


FORMAT = Format("executorch", "ExecuTorch", (".pte", ".ptd"), detect, _read, _catalog)
