"""Which axes a file's layers mean, and how they pad."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from typing import Any

from netloupe.formats.acuity.loose import as_mapping

_CHANNEL_AXIS_PARAMETERS = {"concat": "dim", "split": "dim", "argmax": "axis"}


class Dialect(enum.Enum):
    TENSORFLOW = "channels last"
    CAFFE = "Caffe platform, channels first"
    OLD_CAFFE = "Caffe platform, channels last"

    @property
    def is_channels_first(self) -> bool:
        return self is Dialect.CAFFE

    @property
    def image_axes(self) -> str:
        return "nchw" if self.is_channels_first else "nhwc"


def dialect_of(platform: object, layers: Iterable[Mapping[str, Any]]) -> Dialect:
    """Nothing marks the older of the Caffe dialects, but that its layers look for channels at axis 3."""
    if str(platform).lower() != "caffe":
        return Dialect.TENSORFLOW
    for layer in layers:
        parameter = _CHANNEL_AXIS_PARAMETERS.get(str(layer.get("op")).lower())
        if parameter and as_mapping(layer.get("parameters")).get(parameter) in (3, "3"):
            return Dialect.OLD_CAFFE
    return Dialect.CAFFE
