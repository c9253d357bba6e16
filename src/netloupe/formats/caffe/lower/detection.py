"""The layers of SSD and the R-CNNs that deal with boxes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.caffe.lower.settings import channels, image_input, real, reals, width
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import (
    Builder,
    Layer,
    Reshape,
    ShapeError,
    Slot,
    UnknownShapeError,
)
from netloupe.ops.compose import (
    box_corners,
    box_sizes,
    default_boxes,
    distinct_ratios,
    max_roi_pool,
    prior_box_shape,
    real_sizes,
    reshape,
    with_variances,
)
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_PRIORS = 1024
"""Most boxes per position for which a PriorBox is lowered."""


@lowers("prior_box")
def prior_box(layer: Layer, graph: Builder) -> Slot:
    """SSD's default boxes: their corners as fractions of the image, and then a variance for each number."""
    x, ratios, flips = image_input(layer), layer.reals("aspect_ratio"), layer.flag("flip")
    smallest, largest = reals(layer, graph, "min_size"), reals(layer, graph, "max_size")
    sizes = x.known_shape[2:]
    shape = prior_box_shape(sizes, len(smallest), len(largest), ratios, flips)
    try:
        extents = _extents(smallest, largest, distinct_ratios(ratios, flips))
        variances = reals(layer, graph, "variance") or (0.1,)
        if len(variances) not in (1, 4):
            raise ShapeError("it needs one variance, or four")
        boxes = _boxes(layer, graph, sizes, extents)
    except (ShapeError, UnknownShapeError) as error:  # the shape does not depend on these settings
        return graph.opaque(str(error), layer.inputs(), Fact(shape, x.dtype))[0]
    return graph.add(Reshape(shape), with_variances(graph, boxes, variances))


def _extents(smallest: Sequence[float], largest: Sequence[float], ratios: Sequence[float]) -> list[tuple[float, float]]:
    """The width and height of each box at one position. SSD truncates the sizes to integers."""
    if len(smallest) * (len(ratios) + 1) > _MAX_PRIORS:
        raise ShapeError("it has too many boxes at each position")
    if len(largest) not in (0, len(smallest)) or not all(0 < n < 2**31 for n in (*smallest, *largest, *ratios)):
        raise ShapeError("SSD refuses its sizes or its aspect ratios")
    return box_sizes(list(map(int, smallest)), list(map(int, largest)), ratios[1:])


def _boxes(layer: Layer, graph: Builder, sizes: Shape, extents: Sequence[tuple[float, float]]) -> Slot:
    layer.optional_input(1)
    image: Shape = tuple(layer.integer(name, layer.integer("img_size", 0)) for name in ("img_h", "img_w"))
    if 0 in image:
        image = image_input(layer, 1).known_shape[2:]
    stated = [real(layer, graph, name, real(layer, graph, "step")) for name in ("step_w", "step_h")]
    extent = real_sizes(graph, image[::-1])
    steps = (
        graph.constant(stated, "float32")
        if all(stated)
        else graph.binary("div", extent, real_sizes(graph, sizes[::-1]))
    )
    first, corners = graph.binary("mul", steps, real(layer, graph, "offset")), box_corners(graph, extents)
    return default_boxes(
        graph, sizes[0], sizes[1], corners, first_center=first, steps=steps, image=extent, clips=layer.flag("clip")
    )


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
    return max_roi_pool(graph, x, reshape(graph, regions, (count, 5)), sizes, real(layer, graph, "spatial_scale", 1))


@lowers("psroi_pooling")
def psroi_pooling(layer: Layer, graph: Builder) -> Sequence[Slot]:
    side = width(layer, graph, "group_size")
    fact = Fact((_region_count(layer.input(1)), width(layer, graph, "output_dim"), side, side), None, "nchw")
    return graph.opaque("ONNX has no position-sensitive pooling", layer.inputs(), fact)
