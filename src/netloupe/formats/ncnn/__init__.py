"""Tencent's ncnn: a text or binary list of layers, and a weight file that can only be read with that list."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.ncnn.detect import WEIGHT_SUFFIXES, detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _catalog() -> Catalog:
    from netloupe.formats.ncnn.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    from netloupe.formats.ncnn.reader import read

    return read(context, context.catalog(_catalog()))


FORMAT = Format("ncnn", "ncnn", (*WEIGHT_SUFFIXES, ".weights.ncnn"), detect, _read, _catalog, find_structure)
