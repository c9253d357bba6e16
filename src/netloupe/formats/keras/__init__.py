"""Keras 1, 2 and 3, and the layers models of TensorFlow.js."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.keras.detect import detect

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _catalog() -> Catalog:
    from netloupe.formats.keras.catalog import load_catalog

    return load_catalog()


def _read(context: Context) -> Model:
    if not context.head_text.lstrip().startswith("{") or context.neighbours(".h5", ".hdf5"):
        from netloupe.formats.keras.hdf5.process import start_early

        start_early()
    from netloupe.formats.keras.reader import read

    return read(context, _catalog())


FORMAT = Format(
    "keras",
    "Keras",
    (".keras", ".h5", ".hdf5", ".json"),
    detect,
    _read,
    _catalog,
    main_files=("config.json", "model.json"),
)
