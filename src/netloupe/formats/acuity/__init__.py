"""VeriSilicon's Acuity: a JSON graph, with weights, encodings and input descriptions in companion files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.acuity.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.acuity.reader import read

    return read(context, context.catalog(_catalog()))


def _catalog() -> Catalog:
    from netloupe.catalog import builtin_catalog

    return builtin_catalog(__file__)


FORMAT = Format("acuity", "Acuity", (".json",), detect, _read, _catalog, find_structure)
