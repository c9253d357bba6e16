"""A layer's settings in the terms that all formats share."""

from __future__ import annotations

from typing import Any

from netloupe.formats.ncnn.catalog import AttributeExtra, OperatorExtra
from netloupe.formats.ncnn.rules.blobs import seen_as, spatial_axes
from netloupe.formats.ncnn.rules.layout import permutation
from netloupe.formats.ncnn.rules.windows import windows_of
from netloupe.model import Node
from netloupe.rules import Traits
from netloupe.rules.dims import input_shape
from netloupe.rules.window import Window

_ACTIVATION_SETTINGS = {"leaky_relu": ("slope",), "clip": ("min", "max")}
_MODES = {"bilinear": "linear", "bicubic": "cubic", "across_channels": "across", "within_channel": "within"}
_CONVOLUTIONS = ("convolution", "deconvolution", "deformable_convolution")


def describe(node: Node) -> Traits:
    is_global = bool(node.get("global_pooling")) or _adapts_to_one(node)
    slides = spatial_axes(node) and not is_global and not node.get("adaptive_pooling")
    groups = node.get("group", 1 if node.kind in _CONVOLUTIONS else None)
    return Traits(_windows(node) if slides else (), groups, is_global, _settings(node))


def _adapts_to_one(node: Node) -> bool:
    return bool(node.get("adaptive_pooling")) and all(node.get(f"out_{axis}") == 1 for axis in spatial_axes(node))


def _windows(node: Node) -> list[Window]:
    windows = windows_of(node)
    if node.kind == "deconvolution":
        return windows
    sizes = seen_as(input_shape(node), len(windows) + 1)[1:] if len(input_shape(node) or ()) > 1 else [None] * 3
    return [window.with_explicit_padding(size) for window, size in zip(windows, sizes, strict=False)]


def _settings(node: Node) -> dict[str, Any]:
    attributes = node.operator.attributes if node.operator else ()
    settings = {trait: node.label(known.name) for known in attributes if (trait := AttributeExtra.of(known).trait)}
    if "mode" in settings:
        settings["mode"] = _MODES.get(settings["mode"], settings["mode"])
    if node.kind == "relu":
        settings.pop("slope", None)
    names = _ACTIVATION_SETTINGS.get(node.activation or "", ())
    settings.update(zip(names, node.get("activation_params", ()), strict=False))
    if node.label("op_type") in OperatorExtra.of(node.operator).reversed:
        settings["is_reversed"] = True
    if node.get("with_scalar"):
        settings["scalar"] = node.get("b")
    if node.inputs and (shape := node.inputs[0].current_shape):
        if "axis" in settings:
            position, letters = settings["axis"] % len(shape), node.inputs[0].current_axes
            settings["axis"] = letters[position] if letters else position
        if node.kind == "permute":
            settings["order"] = tuple(permutation(node.get("order_type"), len(shape)))
    return settings
