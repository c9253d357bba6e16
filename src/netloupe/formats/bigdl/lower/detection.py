"""Layers of object detectors: default boxes and the pooling of regions."""

from __future__ import annotations

import math

from netloupe.formats.bigdl.lower.settings import image_input
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Reshape, Slot
from netloupe.ops.compose import (
    box_corners,
    box_sizes,
    default_boxes,
    max_roi_pool,
    prior_box_shape,
    with_variances,
)
from netloupe.ops.shapes import spatial_sizes
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_BOX_SIZES = 100


@lowers("roi_pooling")
def roi_pooling(layer: Layer, graph: Builder) -> Slot:
    (x, layout), regions = image_input(layer, graph), layer.input(1)
    sizes = layer.count("pooledH"), layer.count("pooledW")
    output = Fact(((regions.shape or (None,))[0], x.known_shape[layout.index("c")], *sizes), x.dtype, "nchw")
    if layer.kind != "roi_pool" or layout != "nchw" or (regions.shape or ())[1:] != (5,):
        return graph.opaque("how it samples its regions is not known", [x, regions], output)[0]
    return max_roi_pool(graph, x, regions, sizes, layer.real("spatialScale", 1.0))


@lowers("prior_box")
def prior_box(layer: Layer, graph: Builder) -> Slot:
    """SSD's default boxes, as corners relative to the image, and a second row with their variances."""
    x, layout = image_input(layer, graph)
    layer.inputs()  # of a table, only the first counts
    sizes, flips = spatial_sizes(x.known_shape, layout), layer.flag("isFlip")
    smallest, largest, ratios = map(layer.reals, ("minSizes", "maxSizes", "_aspectRatios"))
    shape = prior_box_shape(sizes, len(smallest), len(largest), ratios, flips)
    if flips:  # unlike Caffe, it makes room for the inverse of a ratio that it already has
        shape = prior_box_shape(sizes, len(smallest), len(largest) + _repeats(ratios) * len(smallest), ratios, flips)
    if len(sizes) != 2 or not isinstance(height := sizes[0], int) or not isinstance(width := sizes[1], int):
        return graph.opaque("its boxes depend on the size of its input, which is open", [x], Fact(shape, x.dtype))[0]
    image = _image_pair(layer, "imgW", "imgH", "imgSize")
    variances = layer.reals("variances") or (0.1,)
    is_usual = (
        all(0 < number < math.inf for number in (*smallest, *largest, *ratios, *image, height, width))
        and len(smallest) <= _MAX_BOX_SIZES
        and len(largest) in (0, len(smallest))
        and len(variances) in (1, 4)
    )
    stretches = [each for ratio in ratios if flips or ratio != 1 for each in (ratio, 1 / ratio)[: 1 + flips]]
    extents = box_sizes(list(map(int, smallest)), list(map(int, largest)), stretches) if is_usual else []
    if not extents or 4 * len(extents) * height * width != shape[2]:
        return graph.opaque("its sizes or aspect ratios are unusual", [x], Fact(shape, x.dtype))[0]
    stated = _image_pair(layer, "stepW", "stepH", "step")
    steps = graph.constant(stated if all(stated) else (image[0] / width, image[1] / height), x.dtype)
    first, extent = graph.binary("mul", steps, layer.real("offset", 0.5)), graph.constant(image, x.dtype)
    corners = box_corners(graph, extents, x.dtype)
    boxes = default_boxes(
        graph, height, width, corners, first_center=first, steps=steps, image=extent, clips=layer.flag("isClip")
    )
    return graph.add(Reshape(shape), with_variances(graph, boxes, variances))


def _repeats(ratios: tuple[float, ...]) -> int:
    """How many of the ratios are 1, an earlier one, or the inverse of an earlier one."""
    return sum(
        any(min(abs(ratio - seen), abs(ratio - 1 / seen)) < 1e-6 for seen in (1, *ratios[:index]))
        for index, ratio in enumerate(ratios)
    )


def _image_pair(layer: Layer, across: str, down: str, both: str) -> tuple[float, float]:
    """A pair of settings. Unless both are set, the setting `both` is used for each."""
    pair, fallback = (layer.real(across, 0.0), layer.real(down, 0.0)), layer.real(both, 0.0)
    return pair if all(pair) else (fallback, fallback)
