"""Core ML: an `.mlmodel` file, or an `.mlpackage` folder that holds one with its weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.coreml.detect import detect

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.coreml.reader import read

    return read(context, _catalog())


def _catalog() -> Catalog:
    from netloupe.formats.coreml.catalog import load_catalog

    return load_catalog()


FORMAT = Format(
    name="coreml",
    title="Core ML",
    suffixes=(".mlmodel", ".mlpackage"),
    detect=detect,
    read=_read,
    catalog=_catalog,
    detects_loosely=True,
    reads_input_sizes=True,
    main_files=("Manifest.json", "coremldata.bin"),
)
