"""A file's dialect: the order of axes that its layers assume, and how they pad."""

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
    """The file-wide properties that a layer's meaning depends on, beyond its own parameters."""

    dialect: Dialect
    pads_like_tensorflow: bool
    """Whether poolings and deconvolutions pad as in TensorFlow. They follow the net's original framework."""
    outer_names: Mapping[Value, str]
    """For the inputs and outputs of subnets: the tensor outside that each stands for."""


def is_from_tensorflow(header: Mapping[str, Any]) -> bool:
    return str(header.get("Org_Platform") or header.get("Platform") or "tensorflow").lower() in _LIKE_TENSORFLOW


def dialect_of(platform: object, layers: Iterable[Mapping[str, Any]]) -> Dialect:
    """A file's dialect. The older Caffe dialect shows only in layers that expect the channels at axis 3."""
    if str(platform).lower() != "caffe":
        return Dialect.TENSORFLOW
    for layer in layers:
        parameter = _CHANNEL_AXIS_PARAMETERS.get(str(layer.get("op")).lower())
        if parameter and as_mapping(layer.get("parameters")).get(parameter) in (3, "3"):
            return Dialect.OLD_CAFFE
    return Dialect.CAFFE
