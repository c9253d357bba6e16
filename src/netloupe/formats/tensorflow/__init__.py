"""TensorFlow: GraphDefs, MetaGraphs, SavedModels, checkpoints and TensorFlow.js graph models."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.tensorflow.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.tensorflow.reader import read

    return read(context)


def _catalog() -> Catalog:
    from netloupe.formats.tensorflow.catalog import load_catalog

    return load_catalog()


FORMAT = Format(
    "tensorflow",
    "TensorFlow",
    (".pb", ".pbtxt", ".meta", ".index"),
    detect,
    _read,
    _catalog,
    find_structure,
    main_files=("saved_model.pb", "saved_model.pbtxt", "model.json", "checkpoint", "*.meta", "*.index"),
)
