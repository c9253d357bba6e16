"""MNN, Alibaba's runtime for phones."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.mnn.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _catalog() -> Catalog:
    from netloupe.formats.mnn.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    from netloupe.formats.mnn.reader import read

    return read(context, _catalog())


FORMAT = Format("mnn", "MNN", (".mnn",), detect, _read, _catalog, find_structure, detects_loosely=True)
