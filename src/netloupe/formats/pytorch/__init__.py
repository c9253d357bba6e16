"""PyTorch's files: checkpoints, TorchScript and exported programs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.pytorch.detect import detect

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.pytorch.reader import read

    return read(context)


def _catalog() -> Catalog:
    from netloupe.dialects.aten.catalog import load_catalog

    return load_catalog("pytorch")


_SUFFIXES = (".pt", ".pth", ".pt2", ".ptl", ".ckpt", ".pth.tar", ".torchscript", ".bin.index.json")

FORMAT = Format("pytorch", "PyTorch", _SUFFIXES, detect, _read, _catalog, reads_input_sizes=True)
