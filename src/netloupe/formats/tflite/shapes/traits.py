"""The options of TFLite's operators in the terms that all formats share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from netloupe.formats.tflite.catalog import OperatorExtra
from netloupe.formats.tflite.shapes import layers
from netloupe.formats.tflite.shapes.contents import known_operand
from netloupe.model import Node
from netloupe.rules import Traits
from netloupe.rules.channels_last import explicit_windows, pool_traits
from netloupe.rules.dims import input_shape


def _settings(node: Node) -> dict[str, Any]:
    """Those that the catalogue fixes, and those of an activation."""
    settings: dict[str, Any] = dict(OperatorExtra.of(node.operator).settings)
    if node.activation == "clip":
        settings |= {"min": -1, "max": 1}
    if node.kind == "leaky_relu":
        settings["slope"] = node.get("alpha")
    return settings


def _plain(node: Node) -> Traits:
    return Traits(settings=_settings(node))


def _convolution(node: Node) -> Traits:
    windows = explicit_windows(input_shape(node), layers.kernel_windows(node))
    return Traits(windows, layers.groups_of(node), settings=_settings(node))


def _deconvolution(node: Node) -> Traits:
    windows = explicit_windows(node.outputs[0].current_shape, layers.kernel_windows(node))
    return Traits(windows, 1, settings=_settings(node))


def _pool(node: Node) -> Traits:
    traits = pool_traits(input_shape(node), layers.pool_windows(node))
    return Traits(traits.windows, is_global=traits.is_global, settings=_settings(node))


def _reduce(node: Node) -> Traits:
    """A mean over height and width is how TFLite writes a global pooling."""
    names = node.inputs[0].current_axes
    return Traits(is_global=names == "nhwc" and {names[axis] for axis in known_operand(node, 1)} == {"h", "w"})


def _along(node: Node, axis: int) -> Traits:
    output = node.outputs[0]
    name = output.current_axes[axis] if output.current_axes else axis % len(output.current_shape or ())
    return Traits(settings={**_settings(node), "axis": name})


TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    **dict.fromkeys(("same", "broadcast", "dense", "resize"), _plain),
    "convolution": _convolution,
    "deconvolution": _deconvolution,
    "pool": _pool,
    "reduce": _reduce,
    "along_axis": lambda node: _along(node, -1),
    "concat": lambda node: _along(node, node.get("axis", node.get("dimension"))),
    "split": lambda node: _along(node, known_operand(node, 0)[0]),
    "split_sizes": lambda node: _along(node, known_operand(node, 2)[0]),
    "permute": lambda node: Traits(settings={"order": known_operand(node, 1)}),
}
