"""Operators that resize or sample an image, or move pixels to or from the channels or the batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, get_args

from msgspec.structs import replace

from netloupe.dialects.tensorflow.images import batch_to_space, space_to_batch
from netloupe.dialects.tensorflow.operands import integers_at, sizes_at
from netloupe.formats.openvino.lower.settings import gives, opset
from netloupe.model import Details, Dim, Fact
from netloupe.model.dtypes import as_float32
from netloupe.ops import (
    Builder,
    ChannelShuffle,
    DepthToSpace,
    Layer,
    Pad,
    Resize,
    ShapeError,
    Slot,
    SpaceToDepth,
    Window,
)
from netloupe.ops.compose import darknet_reorg, fold, grid_sample, reshape, swap_axes, unfold
from netloupe.ops.dims import per_block, product, quotient
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.images import Coordinates, NearestRounding
from netloupe.ops.op import resized
from netloupe.ops.shapes import axis_index, image_layout, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES: Mapping[str, Literal["nearest", "linear", "cubic"]] = {
    **dict.fromkeys(("linear", "linear_onnx", "bilinear_pillow"), "linear"),
    **dict.fromkeys(("cubic", "bicubic_pillow"), "cubic"),
    "nearest": "nearest",
}
_COORDINATES: Mapping[str, Coordinates] = {name: name for name in get_args(Coordinates)}
_ROUNDINGS: Mapping[str, NearestRounding] = {name: name for name in get_args(NearestRounding)}
_HALF_A_PIXEL_EARLIER: Mapping[str, NearestRounding] = {"floor": "round_prefer_ceil", "round_prefer_floor": "ceil"}
_SAME: Mapping[str, Literal["upper", "lower"] | None] = {"valid": None, "same_upper": "upper", "same_lower": "lower"}
_SCALE_SLACK = 1e-6
"""The runtime adds this to a scale before it rounds a size down."""


def _padded(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    sides = [(*layer.integers(name), *[0] * x.rank)[: x.rank] for name in ("pads_begin", "pads_end")]
    return graph.add(Pad(tuple(zip(*sides, strict=True))), x) if any(map(any, sides)) else x


def _target(layer: Layer, graph: Builder, x: Slot) -> Resize:
    """The axes that change, with their sizes or scales. Only opsets 4 to 10 have separate inputs for both."""
    version = opset(layer)
    by_scales = version >= 4 and layer.choice("shape_calculation_mode", {"sizes": False, "scales": True})
    last = 3 if 4 <= version < 11 else 2
    listed = layer.integers("axes") if version < 4 else integers_at(layer, last) if layer.input_count > last else None
    axes = tuple(axis_index(axis, x.rank) for axis in (range(x.rank) if listed is None else listed))
    shape, given = x.known_shape, layer.inputs()[1:last] or [layer.input(1)]
    scales = graph.numbers(given[-1]) if by_scales else None
    if scales is None:
        sizes = (None,) * len(axes) if by_scales else sizes_at(layer, 1, len(axes))
        graph.inexact(COMPUTED_SIZES if None in sizes else "")
        new = {axis: size for axis, size in zip(axes, sizes, strict=True) if size is None or size != shape[axis]}
        return Resize("nearest", tuple(new), tuple(new.values()))
    lengths = Resize("nearest", axes, scales=scales).infer(x.fact).outputs[0].shape or ()
    factors = {axis: scale for axis, scale in zip(axes, scales, strict=True) if scale != 1}
    for axis, scale in factors.items():
        if isinstance(size := shape[axis], int):
            wanted = int(as_float32(size * as_float32(scale + _SCALE_SLACK)))
            factors[axis] = scale if wanted == lengths[axis] else as_float32(scale + _SCALE_SLACK)
    return Resize("nearest", tuple(factors), scales=tuple(factors.values()))


def _shrinks(op: Resize, x: Slot) -> list[bool | None]:
    """Whether each axis of a resize shrinks; `None` where that depends on a free size."""
    pairs = zip(op.sizes, (x.known_shape[axis] for axis in op.axes), strict=False)
    by_size = [new < old if isinstance(new, int) and isinstance(old, int) else None for new, old in pairs]
    return by_size or [scale < 1 for scale in op.scales]


def _part(op: Resize, chosen: list[bool]) -> Resize:
    def kept(items: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(item for item, is_chosen in zip(items, chosen, strict=False) if is_chosen)

    return replace(op, axes=kept(op.axes), sizes=kept(op.sizes), scales=kept(op.scales))


def _nearest(graph: Builder, op: Resize, x: Slot, coordinates: str, rounding: str) -> Slot:
    """Nearest resizing. The rounding "simple" rounds up where an axis shrinks, and down elsewhere."""
    shrinks = _shrinks(op, x) if rounding == "simple" else [False] * len(op.axes)
    if None in shrinks:
        graph.inexact("which pixels it picks depends on a size that is free")
    for own, chosen in (("ceil", list(map(bool, shrinks))), ("floor", [not each for each in shrinks])):
        own = own if rounding == "simple" else rounding
        if coordinates == "tf_half_pixel_for_nn":  # that is half_pixel, plus one half
            graph.inexact("" if own in _HALF_A_PIXEL_EARLIER or not any(chosen) else "ONNX can't round as it does")
            own = _HALF_A_PIXEL_EARLIER.get(own, own)
        x = graph.add(replace(_part(op, chosen), nearest_rounding=_ROUNDINGS[own]), x) if any(chosen) else x
    return x


@lowers("interpolate")
def interpolate(layer: Layer, graph: Builder) -> Slot:
    x = _padded(layer, graph)
    op, name = replace(_target(layer, graph, x), mode=layer.choice("mode", _MODES, "linear")), layer.text("mode")
    spelled = {each: each for each in (*_COORDINATES, "tf_half_pixel_for_nn")}
    coordinates = layer.choice("coordinate_transformation_mode", spelled, "half_pixel")
    rounding = layer.choice("nearest_mode", {each: each for each in (*_ROUNDINGS, "simple")}, "floor")
    smooths, coefficient = layer.flag("antialias"), layer.real("cube_coeff")
    if opset(layer) < 4:
        coordinates, rounding = "align_corners" if layer.flag("align_corners") else "asymmetric", "simple"
    op = replace(op, coordinates=_COORDINATES.get(coordinates, "half_pixel"))
    if op.mode == "nearest" or not op.axes:
        return _nearest(graph, op, x, coordinates, rounding)
    op = replace(op, cubic_coefficient=coefficient) if op.mode == "cubic" else op
    if name.endswith("pillow"):  # in this mode, scales only determine the sizes
        lengths = op.infer(x.fact).outputs[0].shape or ()
        op = replace(op, sizes=tuple(lengths[axis] for axis in op.axes), scales=())
        graph.inexact(COMPUTED_SIZES if None in op.sizes else "")
        return graph.add(replace(op, coordinates="half_pixel", excludes_outside=True, antialias=True), x)
    if coordinates not in _COORDINATES:
        graph.inexact("ONNX has no such coordinates")
    if name == "linear" and smooths and opset(layer) >= 4 and any(each is not False for each in _shrinks(op, x)):
        graph.inexact("it smooths in its own way where it shrinks an image")
    return graph.add(op, x)


@lowers("grid_sample")
def grid_sample_(layer: Layer, graph: Builder) -> Slot:
    mode = layer.choice("mode", {"bilinear": "linear", "bicubic": "cubic", "nearest": "nearest"}, "linear")
    padding = layer.choice("padding_mode", {name: name for name in ("zeros", "border", "reflection")}, "zeros")
    return grid_sample(graph, layer.input(0), layer.input(1), mode, padding, layer.flag("align_corners"))


@lowers("depth_and_space")
def depth_and_space(layer: Layer, graph: Builder) -> Slot:
    x, form = layer.input(), DepthToSpace if layer.kind == "depth_to_space" else SpaceToDepth
    by_channel = layer.choice("mode", {"blocks_first": False, "depth_first": True}, False)
    count = max(x.rank - 2, 1)
    return graph.add(form((layer.integer("block_size"),) * count, image_layout(count), by_channel), x)


@lowers("batch_and_space")
def batch_and_space(layer: Layer, graph: Builder) -> Slot:
    """SpaceToBatch or BatchToSpace. The settings cover every axis; unchanged trailing axes are dropped from them."""
    x = layer.input(0)
    block = list(integers_at(layer, 1, x.rank)[1:])
    amounts = list(zip(sizes_at(layer, 2, x.rank), sizes_at(layer, 3, x.rank), strict=True))[1:]
    while len(block) > 1 and block[-1] == 1 and amounts[-1] == (0, 0):
        block.pop(), amounts.pop()
    graph.inexact(COMPUTED_SIZES if any(None in pair for pair in amounts) else "")
    return (space_to_batch if layer.kind == "space_to_batch" else batch_to_space)(graph, x, block, amounts)


@lowers("channel_shuffle")
def channel_shuffle(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelShuffle(layer.count("group"), layer.integer("axis")), layer.input())


@lowers("reorg")
def reorg(layer: Layer, graph: Builder) -> Slot:
    x, stride = layer.input(), max((*layer.integers("stride")[:1], 1))
    for size, step in zip(with_rank(x.known_shape, 4)[1:], (stride**2, stride, stride), strict=True):
        per_block(size, step, "an axis")
    return darknet_reorg(graph, x, (stride, stride))


def _pair(layer: Layer, name: str) -> tuple[int, ...]:
    if len(numbers := layer.integers(name)) != 2:
        details: Details = {"attribute": name, "value": len(numbers), "expected": 2, "unit": "values"}
        raise ShapeError(f"needs two {name}, but has {len(numbers)}", "invalid-attribute", details=details)
    return numbers


@lowers("image_patches")
def image_patches(layer: Layer, graph: Builder) -> Slot:
    """Extract image patches. Each patch is ordered by row, column and then channel."""
    x = layer.input()
    batch, channels, *sizes = with_rank(x.known_shape, 4)
    same = layer.choice("auto_pad", _SAME)
    each = zip(*(_pair(layer, name) for name in ("sizes", "strides", "rates")), sizes, strict=True)
    windows = [
        Window(kernel, stride, rate, same=same).with_explicit_padding(size) for kernel, stride, rate, size in each
    ]
    taps, counts = product(window.kernel for window in windows), list(map(Window.output_size, windows, sizes))
    shape = (batch, product((taps, channels)), *counts)
    if any(window.same for window in windows) or None in shape:
        return gives(layer, graph, Fact(shape, x.dtype), why="its padding depends on sizes that are free")[0]
    columns = reshape(graph, unfold(graph, x, windows), (batch, channels, taps, *counts))
    return reshape(graph, swap_axes(graph, columns, 1, 2), shape)


@lowers("columns_to_image")
def columns_to_image(layer: Layer, graph: Builder) -> Slot:
    settings = (_pair(layer, name) for name in ("strides", "dilations", "pads_begin", "pads_end"))
    return fold(graph, layer.input(0), sizes_at(layer, 1, 2), tuple(map(Window, integers_at(layer, 2, 2), *settings)))


@lowers("yuv_to_color")
def yuv_to_color(layer: Layer, graph: Builder) -> Slot:
    """Convert YUV to colour. An input of a single plane has the chroma in its last third."""
    luma = layer.input(0)
    batch, height, width, _ = with_rank(luma.shape, 4)
    rows: Dim = height if layer.input_count > 1 else quotient(product((height, 2)), 3)
    return graph.named(gives(layer, graph, resized(luma.fact, (batch, rows, width, 3)))[0], "nhwc")
