"""Resizing images, and moving pixels between an image and the batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

from msgspec.structs import replace

from netloupe.model import Details, Dim, format_shape
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, Pad, Reshape, Resize, ShapeError, Slot, Transpose
from netloupe.ops.compose import nearest_pixels
from netloupe.ops.dims import exact_quotient, per_block, product, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.images import Coordinates
from netloupe.ops.shapes import with_rank


def _check_block(x: Slot, block: Sequence[int], amounts: Sequence[tuple[Dim, Dim]]) -> None:
    if len(block) != len(amounts) or len(block) >= x.rank or min(block, default=1) < 1:
        details: Details = {"value": block[:8], "shape": x.shape}
        message = f"a block of {list(block[:8])} does not fit {format_shape(x.shape)}"
        raise ShapeError(message, "invalid-attribute", details=details)


def space_to_batch(graph: Builder, x: Slot, block: Sequence[int], padding: Sequence[tuple[Dim, Dim]]) -> Slot:
    """SpaceToBatchND. `block` and `padding` apply to the axes after the batch."""
    _check_block(x, block, padding)
    count, axes = len(block), x.fact.axes
    if any(amounts != (0, 0) for amounts in padding):
        x = graph.add(Pad(((0, 0), *padding, *[(0, 0)] * (x.rank - 1 - count))), x)
    batch, rest = x.known_shape[0], x.known_shape[1 + count :]
    sizes = [per_block(size, step, "a padded axis") for size, step in zip(x.known_shape[1:], block, strict=False)]
    x = graph.add(Reshape((batch, *(dim for pair in zip(sizes, block, strict=True) for dim in pair), *rest)), x)
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, x.rank))
    return graph.named(
        graph.add(Reshape((product((batch, *block)), *sizes, *rest)), graph.add(Transpose(order), x)), axes
    )


def batch_to_space(graph: Builder, x: Slot, block: Sequence[int], crops: Sequence[tuple[Dim, Dim]]) -> Slot:
    """BatchToSpaceND. `block` and `crops` apply to the axes after the batch."""
    _check_block(x, block, crops)
    count, axes = len(block), x.fact.axes
    batch, sizes, rest = x.known_shape[0], x.known_shape[1 : 1 + count], x.known_shape[1 + count :]
    for step in block:
        batch = per_block(batch, step, "a batch")
    x = graph.add(Reshape((*block, batch, *sizes, *rest)), x)
    order = (count, *(axis for i in range(count) for axis in (count + 1 + i, i)), *range(2 * count + 1, x.rank))
    x = graph.add(
        Reshape((batch, *map(product, zip(sizes, block, strict=True)), *rest)), graph.add(Transpose(order), x)
    )
    if any(amounts != (0, 0) for amounts in crops):
        cuts = [(product((before, -1)), product((after, -1))) for before, after in crops]
        x = graph.add(Pad(((0, 0), *cuts, *[(0, 0)] * len(rest))), x)
    return graph.named(x, axes)


def resize_op(mode: Literal["nearest", "linear", "cubic"], align_corners: bool, half_pixel_centers: bool) -> Resize:
    """A `Resize` for TensorFlow's flags, still without axes and sizes. TensorFlow refuses both flags together."""
    coordinates: Coordinates = (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )
    rounds = mode == "nearest" and coordinates != "asymmetric"
    return Resize(mode, (), coordinates=coordinates, nearest_rounding="round_prefer_ceil" if rounds else "floor")


def resize(
    graph: Builder,
    x: Slot,
    sizes: Sequence[Dim],
    mode: Literal["nearest", "linear"],
    align_corners: bool,
    half_pixel_centers: bool,
) -> Slot:
    """Resize an NHWC image to this height and width."""
    shape = with_rank(x.shape, 4)
    x = x if x.shape is not None else graph.unknown(x, shape)
    if None in sizes:
        graph.inexact(COMPUTED_SIZES)
    if align_corners and half_pixel_centers:
        graph.inexact("it both aligns the corners and takes the centres of the pixels")
    op = resize_op(mode, align_corners, half_pixel_centers)
    if mode == "linear" or all(
        _picks_same_pixels(*pair, op.coordinates) for pair in zip(shape[1:], sizes, strict=False)
    ):
        x = graph.add(replace(op, axes=(1, 2), sizes=tuple(sizes)), x)
    else:
        for axis, wanted in enumerate(sizes, 1):
            x = nearest_pixels(graph, x, axis, wanted, op.coordinates)
    return graph.named(x, "nhwc")


def _picks_same_pixels(size: Dim, wanted: Dim, coordinates: Coordinates) -> bool:
    """Whether TensorFlow, which multiplies by a float32 scale, and ONNX, which divides, must pick the same pixels."""
    if size is None or wanted is None:
        return True
    if coordinates == "align_corners":
        size, wanted = total((size, -1)), total((wanted, -1))
    if isinstance(size, int) and isinstance(wanted, int):
        if min(size, wanted) < 1:
            return True
        scale = Fraction(size, wanted)
        meets_borders = {
            "asymmetric": math.gcd(size, wanted) > 1,
            "half_pixel": scale.numerator % 2 == 0,
            "align_corners": scale.denominator % 2 == 0,
        }
        if not meets_borders[coordinates]:
            return True
    elif isinstance(factor := exact_quotient(wanted, size), int) and factor > 0:
        scale = Fraction(1, factor)
    else:
        return False
    # A position on the border between two pixels belongs to the later one, so neither method may round below it.
    return as_float32(float(scale)) >= scale and as_float32(float(1 / scale)) <= 1 / scale
