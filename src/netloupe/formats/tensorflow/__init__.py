"""TensorFlow: GraphDefs, MetaGraphs, SavedModels, checkpoints and TensorFlow.js graph models."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model
    from netloupe.storage import Source


def _detect(context: Context) -> bool:
    from netloupe.formats.tensorflow.detect import file_kind

    return file_kind(context) is not None


def _find_structure(context: Context) -> Source | None:
    from netloupe.formats.tensorflow.detect import find_structure

    return find_structure(context)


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
    _detect,
    _read,
    _catalog,
    _find_structure,
    main_files=("saved_model.pb", "saved_model.pbtxt", "model.json", "checkpoint", "*.meta", "*.index"),
)
