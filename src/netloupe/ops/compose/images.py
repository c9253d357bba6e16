"""Sampling and rearranging the pixels of an image."""

from __future__ import annotations

import math

from netloupe.model import Dim, Fact
from netloupe.ops.builder import Builder
from netloupe.ops.compose.constants import positions, real_size
from netloupe.ops.compose.pointwise import cast
from netloupe.ops.dims import product, quotient
from netloupe.ops.images import Coordinates, SpaceToDepth
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import Gather
from netloupe.ops.op import OnnxOp
from netloupe.ops.pointwise import Unary
from netloupe.ops.reshaping import Reshape
from netloupe.ops.shapes import size_along, with_rank


def nearest_pixels(
    graph: Builder, x: Slot, axis: int, count: Dim, coordinates: Coordinates = "asymmetric", step: float | None = None
) -> Slot:
    """Nearest-neighbour resize of one axis, for runtimes that multiply each position by a step in float32.

    ONNX divides by a scale instead, which can pick the other pixel at a border between two. `step` defaults to the
    ratio of the sizes. `coordinates` is "asymmetric", "half_pixel" or "align_corners".
    """
    old, new = real_size(graph, size_along(x.shape, axis)), real_size(graph, count)
    last = graph.binary("sub", old, 1)
    if coordinates == "align_corners":
        old, new = last, graph.binary("max", graph.binary("sub", new, 1), 1)
    places = positions(graph, count, "float32")
    places = graph.binary("add", places, 0.5) if coordinates == "half_pixel" else places
    places = graph.binary("mul", places, step or graph.binary("div", old, new))
    whole = graph.add(Unary("floor"), places)
    if coordinates == "align_corners":
        rounds_up = graph.binary("greater_equal", graph.binary("sub", places, whole), 0.5)
        whole = graph.binary("add", whole, cast(graph, rounds_up, "float32"))
    indices = cast(graph, graph.binary("min", whole, last), "int64")
    return graph.named(graph.add(Gather(axis), x, indices), x.fact.axes)


def grid_sample(graph: Builder, x: Slot, grid: Slot, mode: str, padding: str, aligns_corners: bool) -> Slot:
    """ONNX's GridSample, with the names that it has for `mode` and `padding` since opset 20."""
    rank = len(x.shape or grid.shape or ()) or 4
    shape, grid_shape = with_rank(x.shape, rank), with_rank(grid.shape, rank)
    result = Fact((grid_shape[0] if shape[0] is None else shape[0], *shape[1:2], *grid_shape[1:-1]), x.dtype)
    # Earlier opsets have other names for "linear" and "cubic", but the default is linear in all.
    attributes = [("padding_mode", padding), ("align_corners", int(aligns_corners))]
    attributes += [] if mode == "linear" else [("mode", mode)]
    since = 20 if mode == "cubic" or rank != 4 else 16
    return graph.add(OnnxOp("GridSample", (result,), tuple(attributes), since), x, grid)


def darknet_reorg(graph: Builder, x: Slot, block: tuple[int, ...]) -> Slot:
    """Darknet's reorg: a space-to-depth on an NCHW image whose memory is reinterpreted as fewer, larger channels."""
    _, channels, *sizes = x.known_shape
    wide = quotient(channels, math.prod(block)), *map(product, zip(sizes, block, strict=True))
    deep = product((channels, *block)), *map(quotient, sizes, block)
    blocks = graph.add(SpaceToDepth(block, "nchw"), graph.add(Reshape((0, *wide), copies_zeros=True), x))
    return graph.named(graph.add(Reshape((0, *deep), copies_zeros=True), blocks), "nchw")
