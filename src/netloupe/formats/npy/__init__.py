"""NumPy's .npy and .npz files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.npy.detect import detect

if TYPE_CHECKING:
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.npy.reader import read

    return read(context)


FORMAT = Format("npy", "NumPy", (".npy", ".npz"), detect, _read)
