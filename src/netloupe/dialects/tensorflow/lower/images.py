"""Operators that resize an image, or move its pixels to or from the channels or the batch."""

from __future__ import annotations

from netloupe.dialects.tensorflow.images import batch_to_space, resize, space_to_batch
from netloupe.dialects.tensorflow.operands import data_layout, integers_at, pairs, sizes_at
from netloupe.ops import Builder, DepthToSpace, Layer, Slot, SpaceToDepth
from netloupe.ops.compose import cast
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("resize")
def resize_(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("new_height", "new_width")  # TFLite reads only the second input
    is_nearest = layer.op in ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
    x = cast(graph, layer.input(0), "float32" if layer.op == "ResizeBilinear" else None)
    flags = layer.flag("align_corners"), layer.flag("half_pixel_centers")
    return resize(graph, x, sizes_at(layer, 1, 2), "nearest" if is_nearest else "linear", *flags)


@lowers("depth_blocks")
def depth_blocks(layer: Layer, graph: Builder) -> Slot:
    move = DepthToSpace if layer.kind == "depth_to_space" else SpaceToDepth
    return graph.add(move((layer.integer("block_size"),) * 2, data_layout(layer)), layer.input())


@lowers("batch_blocks")
def batch_blocks(layer: Layer, graph: Builder) -> Slot:
    """Space-to-batch and its reverse. The block is the second input or, in the older operators, a square attribute."""
    is_square = layer.defines("block_size")
    amounts = sizes_at(layer, 1 if is_square else 2)
    if None in amounts:
        graph.inexact(COMPUTED_SIZES)
    block = (layer.integer("block_size"),) * 2 if is_square else integers_at(layer, 1)
    move = batch_to_space if layer.kind == "batch_to_space" else space_to_batch
    return move(graph, layer.input(0), block, pairs(amounts))
