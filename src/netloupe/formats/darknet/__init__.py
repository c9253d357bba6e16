"""Darknet: a cfg file that lists sections, and a weight file that can be read only with that list."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.darknet.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _catalog() -> Catalog:
    from netloupe.formats.darknet.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    from netloupe.formats.darknet.reader import read

    return read(context, context.catalog(_catalog()))


FORMAT = Format(
    "darknet", "Darknet", (".cfg", ".weights"), detect, _read, _catalog, find_structure, detects_loosely=True
)
