"""Operators that change an image's resolution, or trade it for channels or samples."""

from __future__ import annotations

import math
from fractions import Fraction

from netloupe.dialects.tensorflow import batch_to_space, space_to_batch
from netloupe.formats.tflite.lower.operands import COMPUTED_SIZES, integers_at, pairs, sizes_at
from netloupe.model import Dim
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, DepthToSpace, Gather, Layer, Resize, Slot, SpaceToDepth, Unary
from netloupe.ops.compose import cast, positions
from netloupe.ops.dims import exact_quotient, total
from netloupe.ops.images import Coordinates, NearestRounding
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
    coordinates: Coordinates = "align_corners" if aligns else "half_pixel" if centers else "asymmetric"
    if layer.op != "RESIZE_NEAREST_NEIGHBOR":
        result = graph.add(Resize("linear", (1, 2), sizes, coordinates=coordinates), x)
    elif all(_picks_surely(size, wanted, coordinates) for size, wanted in zip(shape[1:], sizes, strict=False)):
        rounding: NearestRounding = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
        result = graph.add(Resize("nearest", (1, 2), sizes, (), coordinates, rounding), x)
    else:
        result = x
        for axis, wanted in enumerate(sizes, 1):
            result = graph.add(Gather(axis), result, _nearest_indices(graph, shape[axis], wanted, coordinates))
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


def _nearest_indices(graph: Builder, size: Dim, wanted: Dim, coordinates: Coordinates) -> Slot:
    """By the runtime's own arithmetic."""
    length, count = (cast(graph, graph.scalar(dim, "int64"), "float32") for dim in (size, wanted))
    last = graph.binary("sub", length, 1)
    if coordinates == "align_corners":
        length, count = last, graph.binary("max", graph.binary("sub", count, 1), 1)
    places = cast(graph, positions(graph, wanted), "float32")
    places = graph.binary("add", places, 0.5) if coordinates == "half_pixel" else places
    places = graph.binary("mul", places, graph.binary("div", length, count))
    whole = graph.add(Unary("floor"), places)
    if coordinates == "align_corners":
        rounds_up = graph.binary("greater_equal", graph.binary("sub", places, whole), 0.5)
        whole = graph.binary("add", whole, cast(graph, rounds_up, "float32"))
    return cast(graph, graph.binary("min", whole, last), "int64")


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
