"""Operators that change an image's resolution, or trade it for channels or samples."""

from __future__ import annotations

import math
from fractions import Fraction

from msgspec.structs import replace

from netloupe.dialects.tensorflow import batch_to_space, resize_op, space_to_batch
from netloupe.formats.tflite.lower.operands import COMPUTED_SIZES, integers_at, pairs, sizes_at
from netloupe.model import Dim
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, DepthToSpace, Layer, Slot, SpaceToDepth
from netloupe.ops.compose import nearest_pixels
from netloupe.ops.dims import exact_quotient, total
from netloupe.ops.images import Coordinates
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("new_height", "new_width")  # the runtime reads only the second input
    x, sizes = layer.input(0), sizes_at(layer, 1, 2)
    shape = with_rank(x.shape, 4)
    x = x if x.shape is not None else graph.unknown(x, shape)
    if None in sizes:
        graph.inexact(COMPUTED_SIZES)
    aligns, centers = layer.flag("align_corners"), layer.flag("half_pixel_centers")
    if aligns and centers:
        graph.inexact("it both aligns the corners and takes the centres of the pixels")
    op = resize_op("nearest" if layer.op == "RESIZE_NEAREST_NEIGHBOR" else "linear", aligns, centers)
    if op.mode == "linear" or all(_picks_surely(*pair, op.coordinates) for pair in zip(shape[1:], sizes, strict=False)):
        result = graph.add(replace(op, axes=(1, 2), sizes=sizes), x)
    else:
        result = x
        for axis, wanted in enumerate(sizes, 1):
            result = nearest_pixels(graph, result, axis, wanted, op.coordinates)
    return graph.named(result, "nhwc")


def _picks_surely(size: Dim, wanted: Dim, coordinates: Coordinates) -> bool:
    """Whether float32 picks the same pixels however it is done. TFLite multiplies by a scale, and ONNX divides."""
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
    # A position on the border between two pixels belongs to the later one, so neither may fall short of it.
    return as_float32(float(scale)) >= scale and as_float32(float(1 / scale)) <= 1 / scale


@lowers("depth_blocks")
def depth_blocks(layer: Layer, graph: Builder) -> Slot:
    move = DepthToSpace if layer.kind == "depth_to_space" else SpaceToDepth
    return graph.add(move((layer.integer("block_size"),) * 2, "nhwc"), layer.input())


@lowers("batch_blocks")
def batch_blocks(layer: Layer, graph: Builder) -> Slot:
    move, amounts = batch_to_space if layer.kind == "batch_to_space" else space_to_batch, sizes_at(layer, 2)
    if None in amounts:
        graph.inexact(COMPUTED_SIZES)
    return move(graph, layer.input(0), integers_at(layer, 1), pairs(amounts))
