"""BigDL, Analytics Zoo and DLlib models, from version 0.3 on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.bigdl.detect import SUFFIXES, detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.bigdl.reader import read

    return read(context)


def _catalog() -> Catalog:
    from netloupe.formats.bigdl.catalog import load_catalog

    return load_catalog()


FORMAT = Format(
    name="bigdl",
    title="BigDL",
    suffixes=SUFFIXES,
    detect=detect,
    read=_read,
    catalog=_catalog,
    find_structure=find_structure,
    detects_loosely=True,
    reads_input_sizes=True,
)
