"""A number for each layer, to colour a picture by: a cost, or the user's own measurements."""

from __future__ import annotations

import os
from pathlib import Path

from netloupe.analysis.overlay.built_in import BUILT_IN
from netloupe.analysis.overlay.files import read_overlay
from netloupe.analysis.overlay.overlay import ColumnError, Overlay
from netloupe.errors import InputError
from netloupe.model import Graph, Model
from netloupe.storage import FileSource

__all__ = ["BUILT_IN", "ColumnError", "Overlay", "overlay_of", "read_overlay"]


def overlay_of(
    choice: str | os.PathLike[str], graph: Graph, column: str | None = None, model: Model | None = None
) -> Overlay:
    """The built-in overlay of this name, or else the one in this file. The other arguments are as in `read_overlay`.

    Raises:
        ModelError: The file can't be read, or names no layer of the graph.
    """
    if (name := os.fspath(choice)) in BUILT_IN:
        if column:
            raise InputError(f"{name}: has no columns to choose from. Only a file of your own numbers has.")
        return BUILT_IN[name](graph)
    if not os.path.lexists(name):
        raise InputError(f"{name}: no such file. An overlay is a file, or one of {', '.join(BUILT_IN)}.")
    return read_overlay(FileSource(Path(name)), graph, column, model)
