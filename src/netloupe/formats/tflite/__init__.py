"""TensorFlow Lite, now LiteRT."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.tflite.catalog import load_catalog
from netloupe.formats.tflite.detect import detect

if TYPE_CHECKING:
    from netloupe.model import Model


def _read(context: Context) -> Model:
    from netloupe.formats.tflite.reader import read

    return read(context, load_catalog())


FORMAT = Format("tflite", "TensorFlow Lite", (".tflite", ".lite", ".tfl"), detect, _read, load_catalog)
