"""Operators that rearrange or sample an image's pixels, and the boxes of detectors."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.images import batch_to_space, space_to_batch
from netloupe.dialects.tensorflow.operands import integers_at, pairs, sizes_at
from netloupe.formats.mnn.lower.operands import layout_of, one_sample_only, packed_only
from netloupe.formats.mnn.lower.reshaping import channels_first, channels_last
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, DepthToSpace, Layer, ShapeError, Slot, SpaceToDepth, Unsqueeze, compose
from netloupe.ops.dims import exact_quotient
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("depth_blocks")
def depth_blocks(layer: Layer, graph: Builder) -> Slot:
    op = DepthToSpace if layer.kind == "depth_to_space" else SpaceToDepth
    by_channel = layer.choice("mode", {"DCR": False, "CRD": True})
    return graph.add(op((layer.integer("blockSize"),) * 2, layout_of(layer), by_channel), layer.input())


@lowers("batch_blocks")
def batch_blocks(layer: Layer, graph: Builder) -> Slot:
    """SpaceToBatch or BatchToSpace. The block and the padding are inputs or, in older files, settings."""
    x, is_last = layer.input(), layout_of(layer) == "nhwc"
    block = layer.integers("blockShape")
    amounts: Sequence[Dim] = layer.integers("padding")
    if layer.input_count > 1:
        block, amounts = integers_at(layer, 1), sizes_at(layer, 2)
    if None in amounts:
        graph.inexact(COMPUTED_SIZES)
    move = batch_to_space if layer.kind == "batch_to_space" else space_to_batch
    y = move(graph, x if is_last else channels_last(graph, x), block, pairs(amounts))
    leads = [exact_quotient(before, step) for before, step in zip(amounts[::2], block, strict=True)]
    if None in leads or len(set(leads)) > 1:
        graph.inexact("MNN misplaces the pixels unless each axis begins with equally many whole blocks of padding")
    if is_last:
        one_sample_only(graph, y if layer.kind == "batch_to_space" else x)
    return y if is_last else channels_first(graph, y)


@lowers("grid_sample")
def grid_sample(layer: Layer, graph: Builder) -> Slot:
    x, grid = layer.input(0), layer.input(1)
    packed_only(layer, graph)
    if layer.input_count > 2:
        return graph.opaque("it passes a gradient back", layer.optional_inputs(), Fact(sizes_at(layer, 2), x.dtype))[0]
    mode = layer.choice("mode", {"BILINEAR": "linear", "NEAREST": "nearest"}, "linear")
    padding = layer.choice("paddingMode", {"ZEROS": "zeros", "CLAMP": "border"}, "zeros")
    return compose.grid_sample(graph, x, grid, mode, padding, layer.flag("alignCorners"))


@lowers("prior_box")
def prior_box(layer: Layer, graph: Builder) -> Slot:
    rows, columns = with_rank(layer.input().shape, 4)[2:]
    smallest, largest, ratios, variances = map(layer.reals, ("minSizes", "maxSizes", "aspectRatios", "variances"))
    flips, given = layer.flag("flip"), layer.optional_input(1)
    shape = compose.prior_box_shape((rows, columns), len(smallest), len(largest), ratios, flips)
    stated = layer.integer("imageWidth"), layer.integer("imageHeight")
    image = [size if size > 0 else size_along(given.shape if given else None, -1 - i) for i, size in enumerate(stated)]
    if len(variances) != 4 or len(largest) not in (0, len(smallest)) or min(*smallest, *largest, *ratios, 1) <= 0:
        raise ShapeError("needs 4 variances, sizes above 0, and a maximum for each size or none", "invalid-attribute")
    if None in (rows, columns, *image):
        return graph.unknown(layer.input(), (*shape, 1))
    sizes = compose.real_sizes(graph, image)
    spacing = graph.binary("div", sizes, compose.real_sizes(graph, (columns, rows)))
    steps = [layer.integer(name) for name in ("stepWidth", "stepHeight")]
    if max(steps) > 0:
        unstated = graph.binary("mul", spacing, graph.constant([step <= 0 for step in steps], "float32"))
        spacing = graph.binary("add", unstated, graph.constant([max(step, 0) for step in steps], "float32"))
    corners = compose.box_corners(
        graph, compose.box_sizes(smallest, largest, compose.distinct_ratios(ratios, flips)[1:])
    )
    first, clips = graph.binary("mul", spacing, layer.real("offset")), layer.flag("clip")
    boxes = compose.default_boxes(
        graph, rows, columns, corners, first_center=first, steps=spacing, image=sizes, clips=clips
    )
    return graph.add(Unsqueeze((0, 3)), compose.with_variances(graph, boxes, variances))


@lowers("roi")
def roi(layer: Layer, graph: Builder) -> Slot:
    x, regions = layer.input(0), layer.input(1)
    sizes = layer.count("pooledHeight"), layer.count("pooledWidth")
    result = Fact((size_along(regions.shape, 0), size_along(x.shape, 1), *sizes), x.dtype, "nchw")
    result = like(x.fact) if layer.flag("outputGrad") else result
    return graph.opaque("how MNN rounds its regions has not been established", layer.optional_inputs(), result)[0]
