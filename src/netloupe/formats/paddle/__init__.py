"""PaddlePaddle: binary and JSON programs with their weights, and state dicts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.paddle.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.paddle.reader import read

    return read(context)


def _catalog() -> Catalog:
    from netloupe.formats.paddle.catalog import load_catalog

    return load_catalog()


FORMAT = Format(
    "paddle",
    "PaddlePaddle",
    (".pdmodel", ".pdiparams", ".pdparams", ".pdopt"),
    detect,
    _read,
    _catalog,
    find_structure,
    main_files=("inference.json", "inference.pdmodel", "__model__", "*.pdmodel", "*.pdiparams", "model"),
)
