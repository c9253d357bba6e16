"""Caffe: nets as text or binary in all three generations, solvers, solver states and mean images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.caffe.detect import file_kind

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _detect(context: Context) -> bool:
    return file_kind(context) is not None


def _read(context: Context) -> Model:
    from netloupe.formats.caffe.reader import read

    return read(context)


def _catalog() -> Catalog:
    from netloupe.formats.caffe.catalog import load_catalog

    return load_catalog()


FORMAT = Format(
    name="caffe",
    title="Caffe",
    suffixes=(".prototxt", ".caffemodel", ".solverstate", ".binaryproto"),
    detect=_detect,
    read=_read,
    catalog=_catalog,
    detects_loosely=True,
)
