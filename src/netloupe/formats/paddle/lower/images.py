"""Resizing and sampling images, and moving pixels to or from the channels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from netloupe.dialects.aten import images, movement
from netloupe.dialects.aten.nearest import nearest
from netloupe.dialects.aten.sizes import Size, any_computed, as_dims, as_vector, length_of
from netloupe.formats.paddle.lower.settings import (
    channel_axis,
    data_layout,
    has_channels_last,
    is_given,
    named_input,
    sizes,
    with_length,
)
from netloupe.model import Fact, Shape
from netloupe.ops import (
    Builder,
    ChannelShuffle,
    DepthToSpace,
    Identity,
    Layer,
    OnnxOp,
    Resize,
    ShapeError,
    Slot,
    SpaceToDepth,
    UnknownShapeError,
)
from netloupe.ops.compose import grid_sample, nearest_pixels
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.images import Coordinates
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_Mode = Literal["nearest", "linear", "cubic"]
_METHODS: Mapping[str, tuple[_Mode, int]] = {
    "linear": ("linear", 1),
    "bilinear": ("linear", 2),
    "trilinear": ("linear", 3),
    "bicubic": ("cubic", 2),
    "nearest": ("nearest", 0),
}
"""Each resize mode, with its number of spatial axes where that is fixed."""


def _scales(layer: Layer, graph: Builder, count: int) -> tuple[float, ...]:
    operand = named_input(layer, "scale")
    listed = graph.numbers(operand) if operand else layer.reals("scale")
    if listed is None:
        raise UnknownShapeError("its scale is computed while it runs")
    listed = listed * count if len(listed) == 1 else listed
    if min(listed, default=0) <= 0:
        return ()
    with_length("scale", listed, count)
    return listed


def _target(layer: Layer, graph: Builder, x: Slot) -> tuple[list[Size], tuple[float, ...]]:
    """The sizes of the result, and the scales that map its positions, if any do."""
    count = x.rank - 2
    stated = [layer.integer(f"out_{letter}", 0) for letter in "dhw"][-count:]
    scales, listed = (
        _scales(layer, graph, count),
        [name for name in ("size_tensor", "out_size") if is_given(layer, name)],
    )
    wanted: list[Size] = list(stated)
    if listed:
        with_length(listed[0], wanted := sizes(layer, graph, listed[0]), count)
    elif scales:
        scaled = Resize("nearest", tuple(range(2, x.rank)), scales=scales).infer(x.fact).outputs[0]
        wanted = [*with_rank(scaled.shape, x.rank)[2:]]
    if any(isinstance(size, int) and size < 1 for size in wanted):
        raise ShapeError(f"can't resize to {list(as_dims(wanted))}", "invalid-attribute")
    is_first_version = layer.op.startswith("legacy_") or isinstance(layer.raw("scale"), float)
    return wanted, () if is_first_version or "size_tensor" in listed else scales


def _coordinates(layer: Layer, mode: _Mode, wanted: Shape) -> Coordinates:
    """A resize's coordinate mode. An output axis of one pixel samples the first pixel, even with half-pixel centres."""
    is_centered = layer.integer("align_mode") == 0 or mode == "cubic"
    if layer.flag("align_corners"):
        return "align_corners"
    return (
        "asymmetric" if mode == "nearest" or not is_centered else "pytorch_half_pixel" if 1 in wanted else "half_pixel"
    )


def _resized(layer: Layer, graph: Builder, x: Slot, mode: _Mode) -> Slot:
    """Resize `x`, which must have its channels first."""
    (listed, scales), axes = _target(layer, graph, x), tuple(range(2, x.rank))
    wanted, given = as_dims(listed), x.known_shape[2:]
    coordinates = _coordinates(layer, mode, wanted)
    if wanted == given and None not in given:
        return graph.add(Identity(), x)
    if any_computed(listed):
        if mode == "nearest" or scales:
            graph.inexact(COMPUTED_SIZES)
        target = as_vector(graph, [length_of(graph, x, 0), length_of(graph, x, 1), *listed])
        result = Fact((*x.known_shape[:2], *wanted), x.dtype, x.fact.axes)
        attributes = ("mode", mode), ("coordinate_transformation_mode", coordinates)
        return graph.add(OnnxOp("Resize", (result,), attributes, since=13), x, None, None, target)
    if mode == "cubic" and coordinates == "pytorch_half_pixel":
        graph.inexact("it samples an axis of one pixel outside the image")
    scales = () if coordinates == "align_corners" else scales
    fits = not scales or Resize(mode, axes, scales=scales).infer(x.fact).outputs[0].shape == (
        *x.known_shape[:2],
        *wanted,
    )
    if mode != "nearest":
        if not fits or any(
            old == new is not None and scale != 1 for old, new, scale in zip(given, wanted, scales, strict=False)
        ):
            graph.inexact("its scale and its sizes disagree")
        return graph.add(Resize(mode, axes, () if scales and fits else wanted, scales if fits else (), coordinates), x)
    if coordinates == "asymmetric":
        return nearest(graph, x, False, wanted, scales, fits)
    for axis, count in zip(axes, wanted, strict=True):
        x = nearest_pixels(graph, x, axis, count, coordinates)
    return x


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    x, (mode, count) = layer.input(0), layer.choice("interp_method", _METHODS)
    with_rank(x.known_shape, count + 2 if count else 5 if x.rank > 4 else 4)
    if not has_channels_last(layer):
        return graph.named(_resized(layer, graph, x, mode), data_layout(layer, x.rank - 2))
    return movement.move_axes(graph, _resized(layer, graph, movement.move_axes(graph, x, [-1], [1]), mode), [1], [-1])


@lowers("pixel_shuffle")
def pixel_shuffle(layer: Layer, graph: Builder) -> Slot:
    is_up = layer.kind == "depth_to_space"
    block = (layer.count("upscale_factor" if is_up else "downscale_factor"),) * 2
    op = (DepthToSpace if is_up else SpaceToDepth)(block, data_layout(layer, 2), channels_first=True)
    return graph.add(op, layer.input(0))


@lowers("channel_shuffle")
def channel_shuffle(layer: Layer, graph: Builder) -> Slot:
    groups = layer.count("group" if layer.defines("group") else "groups")
    return graph.add(ChannelShuffle(groups, channel_axis(layer)), layer.input(0))


@lowers("grid_sample")
def grid_sample_(layer: Layer, graph: Builder) -> Slot:
    mode = layer.choice("mode", {"bilinear": "linear", "nearest": "nearest"})
    padding = layer.choice("padding_mode", {name: name for name in ("zeros", "border", "reflection")})
    return grid_sample(graph, layer.input(0), layer.input(1), mode, padding, layer.flag("align_corners"))


@lowers("affine_grid")
def affine_grid(layer: Layer, graph: Builder) -> Slot:
    with_length("output_shape", wanted := sizes(layer, graph, "output_shape"), 4, 5)
    if any_computed(wanted):
        graph.inexact(COMPUTED_SIZES)
    return images.affine_grid(graph, layer.input(0), as_dims(wanted), layer.flag("align_corners"))
