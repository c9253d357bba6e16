"""Operations that sample an image at computed points."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.coreml.program.lower.images import SAMPLING_MODES
from netloupe.formats.coreml.program.lower.operands import as_indices, operand, optional
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Expand, Gather, Layer, MatMul, Reduce, Slot, Split, Tile, Unsqueeze, Where
from netloupe.ops.compose import cast, grid_sample, positions, real_sizes, reshape, scaled, select, stack, unstack
from netloupe.ops.dims import product
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_PADDINGS = {"constant": "zeros", "border": "border", "reflection": "reflection", "symmetric": "symmetric"}
_RANGES = {"unnormalized": "pixels", "normalized_minus_one_to_one": "signed", "normalized_zero_to_one": "unsigned"}
_BOX_FORMS = {
    "CORNERS_HEIGHT_FIRST": (False, False),
    "CORNERS_WIDTH_FIRST": (False, True),
    "CENTER_SIZE_HEIGHT_FIRST": (True, False),
    "CENTER_SIZE_WIDTH_FIRST": (True, True),
}
"""For each box format: whether it gives a centre and a size, and whether x comes before y."""


def _width_and_height(graph: Builder, x: Slot) -> Slot:
    return real_sizes(graph, with_rank(x.shape, 4)[:1:-1])


def _sample(layer: Layer, graph: Builder, x: Slot, points: Slot) -> Slot:
    """Sample an image at `points`, which is float32 with (x, y) along its last axis."""
    mode = layer.choice("sampling_mode", {"bilinear": "linear", "nearest": "nearest"}, "linear")
    padding, value = layer.choice("padding_mode", _PADDINGS, "zeros"), layer.real("padding_value")
    form, aligns = layer.choice("coordinates_mode", _RANGES, "signed"), layer.flag("align_corners")
    if form == "pixels":
        centres = scaled(graph, points, 2, 1)
        points, aligns = graph.binary("sub", graph.binary("div", centres, _width_and_height(graph, x)), 1), False
    elif form == "unsigned":
        points = scaled(graph, points, 2, -1)
    # ONNX mirrors at the corner pixels' centres where it aligns those, and else at their outer edges.
    if padding in ("reflection", "symmetric") and aligns != (padding == "reflection"):
        graph.inexact("it mirrors the image elsewhere than at the ends of its coordinates")
    image = cast(graph, x, "float32")
    image = scaled(graph, image, 1, -value) if padding == "zeros" else image
    sampled = grid_sample(graph, image, points, mode, padding.replace("symmetric", "reflection"), aligns)
    return cast(graph, scaled(graph, sampled, 1, value) if padding == "zeros" else sampled, x.dtype)


@lowers("resample")
def resample(layer: Layer, graph: Builder) -> Slot:
    return _sample(layer, graph, layer.input(), cast(graph, operand(layer, "coordinates"), "float32"))


def _shares(graph: Builder, count: int, single: float) -> Slot:
    """`count` evenly spaced numbers from 0 to 1, or just `single` if `count` is 1."""
    if count == 1:
        return graph.constant([single], "float32")
    return graph.binary("div", positions(graph, count, "float32"), count - 1)


def _grid(graph: Builder, across: Slot, down: Slot, shape: Sequence[Dim], *more: Slot) -> Slot:
    """… × rows × columns × (x, y), from the x of each column and the y of each row."""
    parts = graph.add(Unsqueeze((-2,)), across), graph.add(Unsqueeze((-1,)), down), *more
    return stack(graph, [graph.add(Expand(tuple(shape)), part) for part in parts], -1)


@lowers("affine")
def affine(layer: Layer, graph: Builder) -> Slot:
    x, matrix = layer.input(), cast(graph, operand(layer, "transform_matrix"), "float32")
    size, batch = (layer.count("output_height"), layer.count("output_width")), with_rank(x.shape, 4)[0]
    if not layer.flag("align_corners") or layer.text("coordinates_mode") != "normalized_minus_one_to_one":
        graph.inexact("it is defined only for aligned corners and coordinates from -1 to 1")
    down, across = (scaled(graph, _shares(graph, count, 0.5), 2, -1) for count in size)
    grid, macs = _grid(graph, across, down, size, graph.scalar(1, "float32")), graph.macs
    rows = reshape(graph, matrix, (with_rank(matrix.shape, 2)[0], 1, 2, 3))
    points = graph.add(Expand((batch, *size, 2)), graph.add(MatMul(transposes_right=True), grid, rows))
    graph.macs = macs
    return _sample(layer, graph, x, points)


@lowers("crop_resize")
def crop_resize(layer: Layer, graph: Builder) -> Slot:
    """Crop and resize boxes. Before iOS 17, a `roi` starts with its image's index, or else is cut from every image."""
    x, roi = layer.input(), optional(layer, "roi")
    batch, channels = with_rank(x.shape, 4)[:2]
    size = layer.count("target_height"), layer.count("target_width")
    if roi is None:
        boxes, indices = operand(layer, "boxes"), optional(layer, "box_indices")
        count = with_rank(boxes.shape, 2)[0]
        return _crop(layer, graph, x, boxes, as_indices(graph, indices) if indices else positions(graph, count), size)
    count, _, length = with_rank(roi.shape, 5)[:3]
    boxes = reshape(graph, roi, (count, length))
    if length == 5:
        first, boxes = graph.add_all(Split(1, (1, 4)), boxes)
        batch, indices = 1, cast(graph, select(graph, first, 1, 0), "int64")
    else:
        boxes = reshape(graph, graph.add(Tile((1, batch)), boxes), (product((count, batch)), 4))
        indices = graph.add(Tile((count,)), positions(graph, batch))
    return reshape(graph, _crop(layer, graph, x, boxes, indices, size), (count, batch, channels, *size))


def _crop(layer: Layer, graph: Builder, x: Slot, boxes: Slot, indices: Slot, size: tuple[int, int]) -> Slot:
    count, (_, channels, height, width) = with_rank(boxes.shape, 2)[0], with_rank(x.shape, 4)
    mode = layer.choice("sampling_mode", SAMPLING_MODES, "DEFAULT")
    if mode not in ("ALIGN_CORNERS", "STRICT_ALIGN_CORNERS"):
        why = f"it is not defined where {mode} puts its points in a box"
        return graph.opaque(why, [x, boxes, indices], Fact((count, channels, *size), x.dtype))[0]
    has_centre, has_x_first = layer.choice("box_coordinate_mode", _BOX_FORMS)
    boxes = scaled(graph, cast(graph, boxes, "float32"), layer.real("spatial_scale"))
    columns = [graph.add(Unsqueeze((1,)), column) for column in unstack(graph, boxes, 1, 4)]
    along = []
    for index, (points, pixels) in enumerate(zip(size, (height, width), strict=True)):
        start, other = columns[index ^ has_x_first], columns[2 + (index ^ has_x_first)]
        extent = other if has_centre else graph.binary("sub", other, start)
        shares = scaled(graph, _shares(graph, points, 0.5 * (mode == "ALIGN_CORNERS")), 1, -0.5 * has_centre)
        places = graph.binary("add", start, graph.binary("mul", extent, shares))
        if not layer.flag("normalized_coordinates"):
            last = graph.binary("max", graph.binary("sub", real_sizes(graph, [pixels]), 1), 1)
            places = graph.binary("div", places, last)
        along.append(places)
    grid = _grid(graph, along[1], along[0], (count, *size))
    images = graph.add(Gather(), cast(graph, x, "float32"), indices)
    crops = grid_sample(graph, images, scaled(graph, grid, 2, -1), "linear", "border", aligns_corners=True)
    # A point outside the image gets exactly the padding value, without blending in the pixels at the edge.
    low, high = (graph.add(Unsqueeze((1,)), graph.add(Reduce(f, (-1,)), grid)) for f in ("min", "max"))
    is_inside = graph.binary("and", graph.binary("greater_equal", low, 0), graph.binary("less_equal", high, 1))
    return cast(graph, graph.add(Where(), is_inside, crops, graph.scalar(layer.real("pad_value"), "float32")), x.dtype)
