"""The boxes of object detectors."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.model import Dim, Fact, Shape
from netloupe.ops.builder import Builder
from netloupe.ops.compose.constants import positions
from netloupe.ops.compose.movement import stack
from netloupe.ops.dims import product, quotient
from netloupe.ops.errors import ShapeError, UnknownShapeError
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import Tile
from netloupe.ops.op import OnnxOp
from netloupe.ops.pointwise import Clip
from netloupe.ops.reshaping import Expand, Flatten, Unsqueeze

_MAX_ASPECT_RATIOS = 100


def distinct_ratios(ratios: Sequence[float], flip: bool) -> list[float]:
    """The aspect ratios of SSD's default boxes, in their order. The first is 1."""
    if len(ratios) > _MAX_ASPECT_RATIOS:
        raise UnknownShapeError(f"it has {len(ratios):,} aspect ratios")
    if 0 in ratios:
        raise ShapeError("has an aspect ratio of 0", "invalid-attribute", details={"value": 0})
    distinct = [1.0]
    for ratio in ratios:
        if all(abs(ratio - seen) >= 1e-6 for seen in distinct):
            distinct += [ratio, 1 / ratio] if flip else [ratio]
    return distinct


def prior_box_shape(sizes: Sequence[Dim], min_sizes: int, max_sizes: int, ratios: Sequence[float], flip: bool) -> Shape:
    """The shape of SSD's default boxes and their variances, for a feature map of these sizes."""
    if not min_sizes:
        raise ShapeError("needs a minimum size for its boxes", "invalid-attribute")
    return 1, 2, product((*sizes, len(distinct_ratios(ratios, flip)) * min_sizes + max_sizes, 4))


def stretched(size: float, ratio: float) -> tuple[float, float]:
    """The width and height of a box with this aspect ratio, and the area of a square of this size."""
    return size * math.sqrt(ratio), size / math.sqrt(ratio)


def box_sizes(
    smallest: Sequence[float], largest: Sequence[float], ratios: Sequence[float], *, squares_first: bool = True
) -> list[tuple[float, float]]:
    """The width and height of SSD's boxes in one cell: for each size, a square, a larger one, and a box per ratio.

    Without `squares_first`, the larger square comes after the ratios.
    """
    sizes = []
    for index, size in enumerate(smallest):
        larger = [stretched(math.sqrt(size * other), 1) for other in largest[index : index + 1]]
        others = [stretched(size, ratio) for ratio in ratios]
        sizes += [(size, size), *(larger + others if squares_first else others + larger)]
    return sizes


def box_corners(graph: Builder, sizes: Sequence[tuple[float, float]], dtype: str | None = "float32") -> Slot:
    """The corners of the boxes relative to their centre, as a constant of the shape boxes × 2 corners × (x, y)."""
    corners = [side * half for size in sizes for half in (-0.5, 0.5) for side in size]
    return graph.constant(corners, dtype, (len(sizes), 2, 2))


def default_boxes(
    graph: Builder, rows: Dim, columns: Dim, corners: Slot, *, first_center: Slot, steps: Slot, image: Slot, clips: bool
) -> Slot:
    """SSD's default boxes as one vector: `box_corners` around each cell's centre, in fractions of the image size.

    `first_center`, `steps` and `image` are (x, y) in pixels.
    """
    across, down = (positions(graph, count, corners.dtype) for count in (columns, rows))
    grid = [graph.add(Expand((rows, columns)), each) for each in (across, graph.add(Unsqueeze((1,)), down))]
    cells = graph.add(Unsqueeze((2, 3)), stack(graph, grid, -1))
    centers = graph.binary("add", graph.binary("mul", cells, steps), first_center)
    boxes = graph.binary("div", graph.binary("add", centers, corners), image)
    return graph.add(Flatten(), graph.add(Clip(0, 1), boxes) if clips else boxes)


def with_variances(graph: Builder, boxes: Slot, variances: Sequence[float]) -> Slot:
    """Stack the result of `default_boxes` with a second row that repeats the one or four variances."""
    repeats = quotient(boxes.known_shape[0], len(variances))
    return stack(graph, [boxes, graph.add(Tile((repeats,)), graph.constant(variances, boxes.dtype))], 0)


def max_roi_pool(graph: Builder, x: Slot, regions: Slot, sizes: tuple[Dim, Dim], scale: float) -> Slot:
    """Fast R-CNN's ROI pooling, on NCHW. Each row of `regions` is a sample's index, left, top, right and bottom."""
    result = Fact((regions.known_shape[0], x.known_shape[1], *sizes), x.dtype, "nchw")
    return graph.add(OnnxOp("MaxRoiPool", (result,), (("pooled_shape", sizes), ("spatial_scale", scale))), x, regions)
