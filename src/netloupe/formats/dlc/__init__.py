"""Qualcomm's Deep Learning Container, as SNPE and QAIRT write it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.dlc.catalog import load_catalog
from netloupe.formats.dlc.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.dlc.reader import read

    return read(context, context.catalog(load_catalog()))


FORMAT = Format("dlc", "Qualcomm DLC", (".dlc",), detect, _read, load_catalog, find_structure)
