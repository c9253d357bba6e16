"""Layers that resize images, move blocks of pixels, or work on regions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.dialects.tensorflow.images import batch_to_space, resize_op, space_to_batch
from netloupe.formats.acuity.dialect import Setting
from netloupe.formats.acuity.lower.common import Image, SettingLowerings, channel_axis
from netloupe.formats.acuity.lower.parameters import count, integers, pairs, word
from netloupe.model import Fact
from netloupe.ops import (
    Builder,
    ChannelShuffle,
    DepthToSpace,
    Layer,
    Resize,
    ShapeError,
    Slot,
    SpaceToDepth,
    Transpose,
    UnknownShapeError,
)
from netloupe.ops.compose import darknet_reorg
from netloupe.ops.dims import product, total
from netloupe.ops.shapes import image_shape, spatial_indices

lowers = SettingLowerings()

_Mode = Literal["nearest", "linear", "cubic"]
_MODES: dict[str, _Mode] = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}
_MODES_BY_RULE: dict[str, _Mode] = {"resize_nearest": "nearest", "resize_linear": "linear"}
_REGIONS = "it is a part of the detection of regions"


def _pair(layer: Layer, name: str) -> tuple[int, ...]:
    """A parameter for height and width. A single number applies to both."""
    numbers = integers(layer, name)
    if len(numbers) not in (1, 2) or min(numbers) < 1:
        raise ShapeError(f"its {name} must be one or two positive numbers", "invalid-attribute")
    return numbers * (2 // len(numbers))


def _in_layout(graph: Builder, x: Slot, layout: str, wanted: str) -> Slot:
    x = graph.named(x, layout)
    return x if layout == wanted else graph.add(Transpose(tuple(map(layout.index, wanted))), x)


@lowers("resize", "resize_linear", "resize_nearest")
def resize(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """Resize an image as TensorFlow 1 does."""
    sizes = integers(layer, "new_size")
    image = Image(layer, setting, 1 if len(sizes) == 1 and len(layer.input().shape or ()) == 3 else 2)
    if len(sizes) != len(image.sizes):
        graph.explain("it states no new_size of height and width")
        return graph.opaque("its new size is not known", layer.inputs(), image.resized((None, None)))[0]
    mode = _MODES_BY_RULE.get(layer.operator.rule) or layer.choice("type", _MODES, "linear")
    aligns, centers = layer.flag("align_corners"), layer.flag("half_pixel")
    layer.ignore("cubic_coeff_a")
    if mode == "cubic":
        graph.inexact("the toolkit takes the weights of its bicubic interpolation from a table")
    if aligns and centers:
        graph.inexact("it asks for both aligned corners and half pixels")
    op = replace(resize_op(mode, aligns, centers), axes=tuple(spatial_indices(image.layout)), sizes=sizes)
    return graph.named(graph.add(op, image.x), image.layout)


@lowers("upsampling")
def upsampling(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    image, factors = Image(layer, setting), _pair(layer, "factor")
    sizes = tuple(map(product, zip(image.sizes, factors, strict=True)))
    op = Resize("nearest", tuple(spatial_indices(image.layout)), sizes, coordinates="asymmetric")
    return graph.named(graph.add(op, image.x), image.layout)


@lowers("unpool")
def unpool(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    image, why = Image(layer, setting), "how its indices number the positions is not known"
    stated = layer.integer("upsample_h"), layer.integer("upsample_w")
    if min(stated) > 0:
        return graph.opaque(why, layer.inputs(), image.resized(stated))[0]
    sizes = [
        total((product((size, layer.integer(f"scale_{axis}") or count(layer, "scale"))), -layer.flag(f"pad_{axis}")))
        for axis, size in zip("hw", image.sizes, strict=True)
    ]
    return graph.opaque(why, layer.inputs(), image.resized(sizes))[0]


@lowers("depth_to_space")
def depth_to_space(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    image, channels_first = Image(layer, setting), word(layer, "mode") == "crd"
    if word(layer, "mode") not in ("crd", "dcr"):
        graph.inexact("its mode is not known")
    return graph.add(DepthToSpace(_pair(layer, "block_size"), image.layout, channels_first), image.x)


@lowers("space_to_depth")
def space_to_depth(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    image = Image(layer, setting)
    return graph.add(SpaceToDepth(_pair(layer, "block_size"), image.layout), image.x)


@lowers("reorg")
def reorg(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """Darknet's reorg: a space-to-depth on a channels-first image's memory, reinterpreted as fewer, larger channels."""
    image, block = Image(layer, setting), _pair(layer, "stride")
    (result,) = SpaceToDepth(block, image.layout).infer(image.x.fact).outputs
    if not isinstance(image.channels, int) or image.channels % (block[0] * block[1]) or None in image.sizes:
        return graph.opaque("its block does not divide its channels", [image.x], result)[0]
    moved = darknet_reorg(graph, _in_layout(graph, image.x, image.layout, "nchw"), block)
    return _in_layout(graph, moved, "nchw", image.layout)


@lowers("channel_shuffle")
def channel_shuffle(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x = layer.input()
    if len(x.shape or ()) != 4:
        graph.inexact("its input is no image")
    return graph.add(ChannelShuffle(layer.count("group_number"), channel_axis(x, setting)), x)


@lowers("batch_to_space", "space_to_batch")
def batch_blocks(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    to_space = layer.operator.rule == "batch_to_space"
    margins: Sequence[tuple[int, int]] = pairs(layer, "block_crops" if to_space else "block_paddings") or ()
    if len(margins) != 2 or len(integers(layer, "block_shape")) != 2:
        raise UnknownShapeError("its blocks are not over height and width")
    image, move = Image(layer, setting), batch_to_space if to_space else space_to_batch
    moved = move(graph, _in_layout(graph, image.x, image.layout, "nhwc"), _pair(layer, "block_shape"), margins)
    return _in_layout(graph, moved, "nhwc", image.layout)


@lowers("proposal")
def proposal(layer: Layer, graph: Builder, setting: Setting) -> Sequence[Slot]:
    regions, dtype = count(layer, "post_nms_top_n"), layer.input().dtype
    return graph.opaque(_REGIONS, layer.inputs(), Fact((regions, 5), dtype), Fact((regions, 1), dtype))


@lowers("roi_pool")
def roi_pool(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    image, regions = Image(layer, setting), layer.input(1).shape
    sizes = count(layer, "pooled_h"), count(layer, "pooled_w")
    shape = image_shape(image.layout, (product(regions[:-1]) if regions else None,) * 4, image.channels, sizes)
    return graph.opaque(_REGIONS, layer.inputs(), Fact(shape, image.x.dtype, image.layout))[0]
