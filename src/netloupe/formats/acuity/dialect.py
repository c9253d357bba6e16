"""Which axes a file's layers mean, and how they pad."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from netloupe.formats.acuity.loose import as_mapping
from netloupe.model import Value

_CHANNEL_AXIS_PARAMETERS = {"concat": "dim", "split": "dim", "argmax": "axis"}
_LIKE_TENSORFLOW = ("tensorflow", "tflite", "keras")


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


class Setting(NamedTuple):
    """What the layers of one file depend on, beyond their own parameters."""

    dialect: Dialect
    pads_like_tensorflow: bool
    """Poolings and deconvolutions keep the habits of the framework that the net was imported from."""
    outer_names: Mapping[Value, str]
    """For the inputs and outputs of subnets: the tensor outside that each stands for."""


def is_from_tensorflow(header: Mapping[str, Any]) -> bool:
    return str(header.get("Org_Platform") or header.get("Platform") or "tensorflow").lower() in _LIKE_TENSORFLOW


def dialect_of(platform: object, layers: Iterable[Mapping[str, Any]]) -> Dialect:
    """Nothing marks the older of the Caffe dialects, but that its layers look for channels at axis 3."""
    if str(platform).lower() != "caffe":
        return Dialect.TENSORFLOW
    for layer in layers:
        parameter = _CHANNEL_AXIS_PARAMETERS.get(str(layer.get("op")).lower())
        if parameter and as_mapping(layer.get("parameters")).get(parameter) in (3, "3"):
            return Dialect.OLD_CAFFE
    return Dialect.CAFFE
