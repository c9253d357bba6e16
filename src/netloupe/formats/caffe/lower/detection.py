"""The layers of SSD and the R-CNNs that deal with boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.caffe.lower.settings import channels, image_input, real, reals, width
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import (
    Builder,
    Clip,
    Concat,
    Expand,
    Layer,
    OnnxOp,
    Range,
    Reshape,
    ShapeError,
    Slot,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import cast, distinct_ratios, prior_box_shape, real_size, reshape
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_PRIORS = 1024
"""Most boxes at one position that a PriorBox is lowered for."""


@lowers("prior_box")
def prior_box(layer: Layer, graph: Builder) -> Slot:
    """The corners of boxes around each position, as fractions of the image; and then a variance for each number."""
    x, ratios, flips = image_input(layer), layer.reals("aspect_ratio"), layer.flag("flip")
    smallest, largest = reals(layer, graph, "min_size"), reals(layer, graph, "max_size")
    sizes = x.known_shape[2:]
    shape = prior_box_shape(sizes, len(smallest), len(largest), ratios, flips)
    try:
        extents = _extents(smallest, largest, distinct_ratios(ratios, flips))
        variances = reals(layer, graph, "variance") or (0.1,)
        if len(variances) not in (1, 4):
            raise ShapeError("it needs one variance, or four")
        corners = _corners(layer, graph, sizes, extents)
        corners = graph.add(Clip(0.0, 1.0), corners) if layer.flag("clip") else corners
    except (ShapeError, UnknownShapeError) as error:  # the shape does not depend on these settings
        return graph.opaque(str(error), layer.inputs(), Fact(shape, x.dtype))[0]
    spread = graph.add(Expand((*sizes, len(extents), 4)), graph.constant(variances, "float32"))
    return graph.add(Concat(1), *(graph.add(Reshape((1, 1, shape[2])), part) for part in (corners, spread)))


def _extents(smallest: Sequence[float], largest: Sequence[float], ratios: Sequence[float]) -> list[tuple[float, float]]:
    """The width and height of each box at one position. SSD drops the fractions of the sizes."""
    if len(smallest) * (len(ratios) + 1) > _MAX_PRIORS:
        raise ShapeError("it has too many boxes at each position")
    if len(largest) not in (0, len(smallest)) or not all(0 < n < 2**31 for n in (*smallest, *largest, *ratios)):
        raise ShapeError("SSD refuses its sizes or its aspect ratios")
    extents: list[tuple[float, float]] = []
    for index, side in enumerate(map(int, smallest)):
        sides = [side, math.sqrt(side * int(largest[index]))] if largest else [side]
        extents += [(each, each) for each in sides]
        extents += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
    return extents


def _corners(layer: Layer, graph: Builder, sizes: Shape, extents: Sequence[tuple[float, float]]) -> Slot:
    """As height × width × boxes × (left, top, right, bottom)."""
    layer.optional_input(1)
    image: Shape = tuple(layer.integer(name, layer.integer("img_size", 0)) for name in ("img_h", "img_w"))
    if 0 in image:
        image = image_input(layer, 1).known_shape[2:]
    steps = [real(layer, graph, name, real(layer, graph, "step")) for name in ("step_h", "step_w")]
    halves = [half for across, down in extents for half in (-across / 2, -down / 2, across / 2, down / 2)]
    corners = graph.constant(halves, "float32", (len(extents), 4))
    for axis, used in enumerate(((0, 1, 0, 1), (1, 0, 1, 0))):
        count = real_size(graph, sizes[axis])
        step = steps[axis] if all(steps) else graph.binary("div", real_size(graph, image[axis]), count)
        positions = graph.add(Range(), *(graph.scalar(bound, "int64") for bound in (0, sizes[axis], 1)))
        centers = graph.binary("add", cast(graph, positions, "float32"), real(layer, graph, "offset"))
        centers = graph.add(Unsqueeze((1, 2, 3)[: 3 - axis]), graph.binary("mul", centers, step))
        corners = graph.binary("add", corners, graph.binary("mul", centers, graph.constant(used, "float32")))
    return graph.binary("div", corners, cast(graph, graph.constant(image[::-1] * 2, "int64"), "float32"))


@lowers("detection_output", "detection_evaluate")
def detections(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.explain("the number of detections depends on the data")
    shape = 1, 1, None, 7 if layer.operator.rule == "detection_output" else 5
    return graph.opaque("it is detection post-processing", map(layer.input, range(layer.input_count)), Fact(shape))


def _region_count(regions: Slot) -> Dim:
    return regions.shape[0] if regions.shape else None


@lowers("roi_pooling")
def roi_pooling(layer: Layer, graph: Builder) -> Slot:
    x, regions = layer.input(0), layer.input(1)
    count, sizes = _region_count(regions), (width(layer, graph, "pooled_h"), width(layer, graph, "pooled_w"))
    fact = Fact((count, channels(x), *sizes), x.dtype, "nchw")
    if len(x.shape or ()) != 4 or regions.shape is None or product(regions.shape[1:]) != 5:
        return graph.opaque("its bottoms are not known to be an image and regions", [x, regions], fact)[0]
    attributes = ("pooled_shape", sizes), ("spatial_scale", real(layer, graph, "spatial_scale", 1))
    return graph.add(OnnxOp("MaxRoiPool", (fact,), attributes), x, reshape(graph, regions, (count, 5)))


@lowers("psroi_pooling")
def psroi_pooling(layer: Layer, graph: Builder) -> Sequence[Slot]:
    side = width(layer, graph, "group_size")
    fact = Fact((_region_count(layer.input(1)), width(layer, graph, "output_dim"), side, side), None, "nchw")
    return graph.opaque("ONNX has no position-sensitive pooling", layer.inputs(), fact)
