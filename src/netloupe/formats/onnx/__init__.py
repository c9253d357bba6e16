"""ONNX: a protobuf file, perhaps with its weights in files beside it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.onnx.detect import detect, find_structure

if TYPE_CHECKING:
    from netloupe.catalog import Catalog, Operator
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.onnx.reader import read

    return read(context, _catalog())


def _catalog() -> Catalog:
    from netloupe.formats.onnx.catalog import load_catalog

    return load_catalog()


def _help(operator: Operator) -> str:
    """The specification's text for an operator, as Markdown; empty if it has none. This imports `onnx`."""
    from netloupe.formats.onnx.specification import manual

    return manual(operator)


FORMAT = Format(
    name="onnx",
    title="ONNX",
    suffixes=(".onnx",),
    detect=detect,
    read=_read,
    catalog=_catalog,
    find_structure=find_structure,
    help=_help,
    detects_loosely=True,
)
