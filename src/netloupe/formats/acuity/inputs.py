"""The size, type and layout of an input layer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from netloupe.catalog import kinds
from netloupe.formats.acuity.dialect import Dialect
from netloupe.formats.acuity.loose import as_integer, as_integers, as_mapping
from netloupe.model import Node, Shape, Value
from netloupe.model.text import format_value
from netloupe.wire.npy import DTYPES

_TO_CHANNELS_LAST = [0, 2, 3, 1]
_READS_IMAGES = kinds.POOLS | {"convolution", "deconvolution"}


def known_dtype(name: object) -> str | None:
    return name if isinstance(name, str) and name in (*DTYPES.values(), "bfloat16") else None


def stated_input(node: Node, dialect: Dialect, port: Mapping[str, Any]) -> tuple[Shape | None, str]:
    """An input's shape, and its axes if they follow from it. Raises ValueError or TypeError for invalid parameters."""
    if node.get("is_scalar") is True:
        return (), ""
    size, dims = as_integers(node.get("size")), as_integers(node.get("shape"))
    axes = ""
    # Some files of the Caffe platform have both, and then their shape is in the wrong layout.
    if size and (not dims or dialect is not Dialect.TENSORFLOW):
        width, height = size
        by_axis = {"n": 1, "c": as_integer(node.get("channels")), "h": height, "w": width}
        axes = dialect.image_axes
        dims = [by_axis[axis] for axis in axes]
    dims = dims or as_integers(port.get("shape"))
    if not dims:
        return None, ""
    return (1 if dims[0] == 0 else dims[0] if dims[0] > 0 else None, *(d if d > 0 else None for d in dims[1:])), axes


def axes_from_readers(value: Value, dialect: Dialect, port: Mapping[str, Any]) -> str:
    """An input's axes, inferred from the layers that read it. A net from ONNX starts by putting its channels last."""
    for reader in value.consumers:
        if reader.kind in _READS_IMAGES and "ksize_h" in reader.attributes and "ksize_d" not in reader.attributes:
            return dialect.image_axes
        if reader.kind == "permute" and reader.get("perm") == _TO_CHANNELS_LAST and dialect is Dialect.TENSORFLOW:
            after = (node for output in reader.outputs for node in output.consumers)
            if any(node.kind in _READS_IMAGES for node in after):
                return "nchw"
    layout = port.get("layout")
    return layout if port.get("category") == "image" and layout in ("nchw", "nhwc") else ""


def preprocessing(key: str, port: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Metadata that says how images are prepared for an input."""
    steps = as_mapping(port.get("preprocess"))
    for name in ("mean", "scale", "reverse_channel"):
        if steps.get(name):
            yield f"{key} {name.replace('_', ' ')}", format_value(steps[name])
