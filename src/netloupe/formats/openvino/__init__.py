"""OpenVINO's intermediate representation: the layers and edges in XML, and the constants in a weight file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.openvino.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _catalog() -> Catalog:
    from netloupe.formats.openvino.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    from netloupe.formats.openvino.reader import read

    return read(context, context.catalog(_catalog()))


FORMAT = Format("openvino", "OpenVINO", (".xml",), detect, _read, _catalog, find_structure)
