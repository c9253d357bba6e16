"""Settings in the terms that all formats share."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from netloupe.formats.onnx.shapes.elementwise import clip_bounds
from netloupe.formats.onnx.shapes.operands import number_at
from netloupe.formats.onnx.shapes.reshaping import transpose_order
from netloupe.formats.onnx.shapes.windows import kernel_of, pool_windows, windows_of
from netloupe.model import Node, Shape
from netloupe.model.shape import element_count
from netloupe.rules import Traits
from netloupe.rules.dims import axis_index
from netloupe.rules.window import Window

_UNBOUNDED = 3e38


def _spelled_out(windows: Sequence[Window], shape: Shape | None) -> list[Window]:
    sizes = shape[2:] if shape and len(shape) == len(windows) + 2 else [None] * len(windows)
    return [window.with_explicit_padding(size) for window, size in zip(windows, sizes, strict=True)]


def _convolution(node: Node, weight_index: int = 1) -> Traits:
    larger = node.outputs[0] if node.kind == "deconvolution" else node.inputs[0]
    windows = _spelled_out(windows_of(node, kernel_of(node, weight_index) or ()), larger.current_shape)
    names = {"leaky_relu": ("slope",), "clip": ("min", "max")}.get(node.activation or "", ())
    settings = dict(zip(names, node.get("activation_params", ()), strict=False))
    return Traits(windows, node.get("group"), settings=settings)


def _pool(node: Node) -> Traits:
    shape = None if node.get("channels_last") else node.inputs[0].current_shape
    return Traits(_spelled_out(pool_windows(node), shape))


def _norm(node: Node) -> Traits:
    epsilon = node.get("epsilon")
    return Traits(settings={} if epsilon is None else {"epsilon": epsilon})


def _clip(node: Node) -> Traits:
    bounds = zip(("min", "max"), clip_bounds(node), strict=True)
    return Traits(settings={name: bound for name, bound in bounds if bound is not None and abs(bound) < _UNBOUNDED})


def _axis(node: Node) -> Traits:
    value, axis = node.inputs[0], node.get("axis")
    if value.current_shape:
        axis = axis_index(axis, len(value.current_shape))
    return Traits(settings={"axis": value.current_axes[axis] if value.current_axes else axis})


def _scalar(node: Node) -> Traits:
    singles = (i for i, value in enumerate(node.inputs) if value.constant and element_count(value.current_shape) == 1)
    number = next((number_at(node, index) for index in singles), None)
    return Traits(settings={} if number is None or math.isnan(number) else {"scalar": number})


def _resize(node: Node) -> Traits:
    mode = node.get("mode")
    return Traits(settings={"mode": {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)})


TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    **dict.fromkeys(("convolution", "deconvolution", "deformable_convolution", "integer_convolution"), _convolution),
    **dict.fromkeys(("batch_norm", "layer_norm", "norm", "skip_norm"), _norm),
    **dict.fromkeys(("along_axis", "arg_reduce", "concat", "split"), _axis),
    "clip": _clip,
    "elementwise": _scalar,
    "global_pool": lambda node: Traits(is_global=True),
    "leaky_relu": lambda node: Traits(settings={"slope": node.get("alpha")}),
    "pad": lambda node: Traits(settings={"mode": node.get("mode")}),
    "pool": _pool,
    "quantized_convolution": partial(_convolution, weight_index=3),
    "resize": _resize,
    "transpose": lambda node: Traits(settings={"order": tuple(transpose_order(node))}),
}
