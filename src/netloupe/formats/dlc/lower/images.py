"""Layers that resize or sample an image, or move its elements between positions, channels and samples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from netloupe.dialects.tensorflow.images import batch_to_space, resize_op, space_to_batch
from netloupe.formats.dlc.catalog import OperatorExtra
from netloupe.formats.dlc.lower.common import FIXED_SIZE, integer, integers, margins, operand, stored_shapes
from netloupe.model import Details, Dim, Fact, Shape, format_shape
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
    compose,
)
from netloupe.ops.dims import differs
from netloupe.ops.images import Coordinates, NearestRounding
from netloupe.ops.shapes import image_layout, unknown_like, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES: Mapping[str, Literal["nearest", "linear", "cubic"]] = {
    "NEAREST": "nearest",
    "LINEAR": "linear",
    "BILINEAR": "linear",
    "CUBIC": "cubic",
}
_COORDINATES: Mapping[str, Coordinates] = {
    "HALF_PIXEL": "half_pixel",
    "PYTORCH_HALF_PIXEL": "pytorch_half_pixel",
    "ALIGN_CORNERS": "align_corners",
    "ASYMMETRIC": "asymmetric",
}
_ROUNDINGS: Mapping[str, NearestRounding] = {
    "ROUND_PREFER_FLOOR": "round_prefer_floor",
    "ROUND_PREFER_CEIL": "round_prefer_ceil",
    "FLOOR": "floor",
    "CEIL": "ceil",
}


def _interpolation(layer: Layer, graph: Builder) -> Resize:
    """The layer's `Resize`, still without axes and sizes."""
    aligns_corners, is_centered = layer.flag("align_corners"), layer.flag("half_pixel_centers")
    if aligns_corners and is_centered:
        graph.inexact("it is not known whether align_corners or half_pixel_centers wins")
    if not layer.defines("interpolation_mode"):  # these operators are TensorFlow's
        mode = _MODES.get(OperatorExtra.of(layer.operator).mode.upper()) or layer.choice(
            "resize_mode", _MODES, "linear"
        )
        return resize_op(mode, aligns_corners, is_centered)
    coordinates = resize_op("linear", aligns_corners, is_centered).coordinates
    if layer.states("transformation_mode") or coordinates == "asymmetric":
        coordinates = layer.choice("transformation_mode", _COORDINATES, "half_pixel")
    op = Resize(layer.choice("interpolation_mode", _MODES, "linear"), (), coordinates=coordinates)
    layer.ignore("nearest_mode", "cubic_coeff", "exclude_outside")  # each is for one mode only
    if op.mode == "nearest":
        return replace(op, nearest_rounding=layer.choice("nearest_mode", _ROUNDINGS, "floor"))
    if op.mode == "cubic":
        coefficient = layer.real("cubic_coeff", -0.75)
        return replace(op, cubic_coefficient=coefficient, excludes_outside=layer.flag("exclude_outside"))
    return op


def _scaled(size: Dim, original: Dim, target: Dim, scale: float | None) -> Dim:
    """`size` times `scale`, but only if that scale explains the stored sizes; otherwise `None`."""
    if scale and isinstance(size, int) and isinstance(original, int) and original and original * scale == target:
        return int(size * scale)
    return None


def _only_batches_changed(layer: Layer) -> bool:
    graph = layer.node.graph
    given = [(value.given_shape, value.stored_shape) for value in (graph.inputs if graph else ()) if value.given_shape]
    return bool(given) and all(shape[1:] == (stored or ())[1:] for shape, stored in given)


def _spatial_sizes(layer: Layer, shape: Shape, original: Shape, target: Shape) -> Shape:
    """The output's spatial sizes. Stored ones may be fixed or scaled, so they hold only if no image is resized."""
    if not layer.is_resized or (shape[1:] == original[1:] and _only_batches_changed(layer)):
        return target[1:-1]
    scales = map(layer.optional_real, ("scale_height", "scale_width")) if len(target) == 4 else [None] * len(target)
    return tuple(map(_scaled, shape[1:-1], original[1:-1], target[1:-1], scales))


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("scale_height", "scale_width", "scale_h", "scale_w")  # the runtime divides the stored sizes
    x, op, (original, target) = layer.input(), _interpolation(layer, graph), stored_shapes(layer)
    graph.explain(FIXED_SIZE)
    if not target or not original or len(target) != len(original):
        return graph.opaque(FIXED_SIZE, [x], Fact(layer.stored_output().shape, x.dtype))[0]
    shape = with_rank(x.shape, len(target))
    if len(target) > 2 and (target[0], target[-1]) == (original[0], original[-1]):
        sizes = _spatial_sizes(layer, shape, original, target)
        if None in sizes:
            graph.inexact(FIXED_SIZE)
        resized = graph.add(replace(op, axes=tuple(range(1, len(target) - 1)), sizes=sizes), x)
        return graph.named(resized, image_layout(len(sizes), channels_last=True) if len(sizes) <= 3 else "")
    if layer.is_resized:
        return graph.opaque(FIXED_SIZE, [x], Fact(unknown_like(target), x.dtype))[0]
    return graph.add(replace(op, axes=tuple(range(len(target))), sizes=target), x)


@lowers("depth_blocks")
def depth_blocks(layer: Layer, graph: Builder) -> Slot:
    block = integers(layer, "block_size")
    if len(block) not in (1, 2):
        details: Details = {"attribute": "block_size", "value": len(block), "expected": 2, "unit": "values"}
        raise ShapeError(f"its block_size has {len(block)} numbers, but needs 2", "invalid-attribute", details=details)
    channels_first = layer.choice("mode", {None: False, "DCR": False, "CRD": True}, False)
    move = DepthToSpace if layer.kind == "depth_to_space" else SpaceToDepth
    return graph.add(move((block[0], block[-1]), "nhwc", channels_first), layer.input())


@lowers("batch_blocks")
def batch_blocks(layer: Layer, graph: Builder) -> Slot:
    block = integers(layer, "block_size")
    move, name = (batch_to_space, "crops") if layer.kind == "batch_to_space" else (space_to_batch, "pad_amount")
    return graph.named(move(graph, layer.input(), block, margins(layer, name, [0, 0] * len(block))), "nhwc")


@lowers("channel_shuffle")
def channel_shuffle(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelShuffle(integer(layer, "num_groups"), integer(layer, "axis", -1)), layer.input())


@lowers("grid_sample")
def grid_sample(layer: Layer, graph: Builder) -> Slot:
    x, grid = layer.input(), operand(layer, graph, 1)
    rank = grid.rank
    if rank < 3 or differs(grid.known_shape[-1], rank - 2):
        details: Details = {"shape": grid.shape}
        message = f"its grid of {format_shape(grid.shape)} lacks a coordinate for each spatial axis"
        raise ShapeError(message, details=details)
    with_rank(x.shape, rank)
    paddings = {None: "zeros", "ZEROS": "zeros", "BORDER": "border", "REFLECTION": "reflection"}
    padding = layer.choice("padding_mode", paddings, "zeros")
    mode = layer.choice("mode", {None: "linear", "BILINEAR": "linear", "NEAREST": "nearest"}, "linear")
    x = graph.add(Transpose((0, rank - 1, *range(1, rank - 1))), x)
    sampled = compose.grid_sample(graph, x, grid, mode, padding, layer.flag("align_corners"))
    return graph.add(Transpose((0, *range(2, rank), 1)), sampled)
