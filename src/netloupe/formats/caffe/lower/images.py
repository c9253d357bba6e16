"""The forks' layers that resize an image, or move elements between its channels and its positions."""

from __future__ import annotations

from typing import Literal

from netloupe.formats.caffe.lower.settings import image_input, per_axis, width
from netloupe.model import Dim, Fact, Shape
from netloupe.model.shape import conflicts
from netloupe.ops import (
    Builder,
    ChannelShuffle,
    DepthToSpace,
    Flatten,
    Layer,
    Pad,
    Reshape,
    Resize,
    Slot,
)
from netloupe.ops.compose import darknet_reorg, filled, scatter
from netloupe.ops.dims import product, quotient, total
from netloupe.ops.op import resized
from netloupe.rules import Lowerings

lowers = Lowerings()

_RESAMPLING: dict[str, Literal["nearest", "linear", "cubic"]] = {"NEAREST": "nearest", "CUBIC": "cubic"}


def _stated_sizes(layer: Layer, graph: Builder, *names: str) -> Shape:
    return tuple(width(layer, graph, name) for name in names)


@lowers("interp")
def interp(layer: Layer, graph: Builder) -> Slot:
    """Bilinear resizing with aligned corners. Its factors scale the gaps between pixels, and its padding crops."""
    x, pads = image_input(layer), (layer.integer("pad_beg", 0), layer.integer("pad_end", 0))
    if max(pads) > 0:
        graph.inexact("the forks refuse a pad above 0")
    if any(pads):
        x = graph.add(Pad(((0, 0), (0, 0), pads, pads)), x)
    shrinks, zooms = layer.states("shrink_factor"), layer.states("zoom_factor")
    if shrinks == zooms and layer.states("height") and layer.states("width"):
        sizes = _stated_sizes(layer, graph, "height", "width")
    elif shrinks or zooms:
        shrink, zoom = layer.integer("shrink_factor", 1), layer.count("zoom_factor", 1)
        sizes = tuple(total((product((quotient(total((size, -1)), shrink), zoom)), 1)) for size in x.known_shape[2:])
    else:
        sizes = image_input(layer, 1).known_shape[2:]
    return graph.add(Resize("linear", (2, 3), sizes, coordinates="align_corners"), x)


@lowers("upsample")
def upsample(layer: Layer, graph: Builder) -> Slot:
    """Upsample. SegNet's takes a pooling mask as its second bottom, and doubles by default; YOLO's does neither."""
    x, mask = image_input(layer), layer.optional_input(1)
    if layer.states("upsample_h") and layer.states("upsample_w"):
        sizes = _stated_sizes(layer, graph, "upsample_h", "upsample_w")
    else:
        scale = layer.integer("scale", 2 if mask else 1)
        sizes = tuple(
            total((product((size, layer.integer(f"scale_{axis}", scale))), -layer.flag(f"pad_out_{axis}")))
            for axis, size in zip("hw", x.known_shape[2:], strict=True)
        )
    if mask:
        return _unpooled(graph, x, mask, sizes)
    if any(layer.states(f"{name}_{axis}") for name in ("upsample", "scale", "pad_out") for axis in "hw") or 0 in sizes:
        graph.inexact("it has SegNet's settings, but no mask")
    return graph.add(Resize("nearest", (2, 3), sizes, coordinates="asymmetric"), x)


def _unpooled(graph: Builder, x: Slot, mask: Slot, sizes: Shape) -> Slot:
    """Max unpooling: put each element at the index that the mask gives, and zeros elsewhere."""
    planes = x.known_shape[:2]
    if mask.shape is None or conflicts(x.shape, mask.shape):
        return graph.opaque("its mask is not known to fit its input", [x, mask], resized(x.fact, (*planes, *sizes)))[0]
    zeros = filled(graph, (*planes, product(sizes)), 0, x.dtype)
    scattered = scatter(graph, zeros, graph.add(Flatten(2), mask), graph.add(Flatten(2), x), axis=2)
    return graph.named(graph.add(Reshape((*planes, *sizes)), scattered), x.fact.axes)


@lowers("unpooling")
def unpooling(layer: Layer, graph: Builder) -> Slot:
    x = image_input(layer)
    sizes: Shape
    if layer.states("unpool_size") or layer.states("unpool_h"):
        sizes = per_axis(layer, "unpool_size", 2)
    else:
        settings = per_axis(layer, "kernel_size", 2), per_axis(layer, "stride", 2, 1), per_axis(layer, "pad", 2, 0)
        sizes = tuple(map(_unpooled_size, x.known_shape[2:], *settings))
    mask = layer.optional_input(1)
    if mask and layer.raw("unpool") == "MAX":
        layer.ignore(*(f"{name}_{part}" for name in ("kernel", "stride", "pad") for part in ("size", "h", "w")))
        layer.ignore("stride", "pad")
        return _unpooled(graph, x, mask, sizes)
    fact = resized(x.fact, (*x.known_shape[:2], *sizes))
    return graph.opaque("how it unpools without the places of the maxima is not known", layer.inputs(), fact)[0]


def _unpooled_size(size: Dim, kernel: int, stride: int, pad: int) -> Dim:
    return max((size - 1) * stride + kernel - 2 * pad, size * stride - pad + 1) if isinstance(size, int) else None


@lowers("resample")
def resample(layer: Layer, graph: Builder) -> Slot:
    x = image_input(layer)
    has_reference = layer.input_count > 1
    sizes = image_input(layer, 1).known_shape[2:] if has_reference else _stated_sizes(layer, graph, "height", "width")
    graph.inexact("FlowNet weighs the pixels in a way of its own")
    return graph.add(Resize(layer.choice("type", _RESAMPLING, "linear"), (2, 3), sizes), x)


@lowers("reorg")
def reorg(layer: Layer, graph: Builder) -> Slot:
    """Darknet's reorg: a space-to-depth on the input's memory, reinterpreted as fewer, larger channels."""
    x, stride, is_reverse = image_input(layer), layer.count("stride"), layer.flag("reverse")
    batch, depth, *sizes = x.known_shape
    wide = (batch, quotient(depth, stride**2), *(product((size, stride)) for size in sizes))
    deep = (batch, product((depth, stride**2)), *(quotient(size, stride) for size in sizes))
    divided = [(depth, stride**2), *((size, stride) for size in sizes if not is_reverse)]
    if any(isinstance(size, int) and size % divisor for size, divisor in divided):
        fact = Fact(wide if is_reverse else deep, x.dtype, "nchw")
        return graph.opaque("its blocks do not divide its input", [x], fact)[0]
    if is_reverse:
        return graph.add(DepthToSpace((stride, stride), "nchw"), x)
    return darknet_reorg(graph, x, (stride, stride))


@lowers("shuffle_channel")
def shuffle_channel(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelShuffle(layer.integer("group", 1), 1), layer.input())


@lowers("color_conversion")
def color_conversion(layer: Layer, graph: Builder) -> Slot:
    x = image_input(layer)
    batch, _, *sizes = x.known_shape
    fact = Fact((batch, 1 if layer.raw("output") == "Gray" else 3, *sizes), x.dtype, "nchw")
    return graph.opaque("its formulas for the colours are not known", [x], fact)[0]
