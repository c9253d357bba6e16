"""Layers of object detectors: default boxes and the pooling of regions."""

from __future__ import annotations

import math

from netloupe.formats.bigdl.lower.settings import image_input
from netloupe.model import Fact
from netloupe.ops import Builder, Clip, Concat, Expand, Layer, OnnxOp, Range, Reshape, Slot, Unsqueeze
from netloupe.ops.compose import cast, prior_box_shape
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
    attributes = ("pooled_shape", sizes), ("spatial_scale", layer.real("spatialScale", 1.0))
    return graph.add(OnnxOp("MaxRoiPool", (output,), attributes), x, regions)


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
    corners = _corners(smallest, largest, ratios, flips) if is_usual else []
    if not corners or len(corners) * height * width != shape[2]:
        return graph.opaque("its sizes or aspect ratios are unusual", [x], Fact(shape, x.dtype))[0]
    steps = _image_pair(layer, "stepW", "stepH", "step")
    step_x, step_y = steps if all(steps) else (image[0] / width, image[1] / height)

    def centres(count: int, along: tuple[float, float], new_axes: tuple[int, ...]) -> Slot:
        cells = cast(graph, graph.add(Range(), *(graph.scalar(bound, "int64") for bound in (0, count, 1))), x.dtype)
        cells = graph.add(Unsqueeze(new_axes), graph.binary("add", cells, layer.real("offset", 0.5)))
        return graph.binary("mul", cells, graph.constant(along * 2, x.dtype))

    boxes = graph.binary("add", centres(height, (0.0, step_y), (1, 2, 3)), centres(width, (step_x, 0.0), (1, 2)))
    boxes = graph.binary("add", boxes, graph.constant(corners, x.dtype, (len(corners) // 4, 4)))
    boxes = graph.binary("div", boxes, graph.constant(image * 2, x.dtype))
    boxes = graph.add(Clip(0.0, 1.0), boxes) if layer.flag("isClip") else boxes
    rows = boxes, graph.add(Expand(boxes.known_shape), graph.constant(variances, x.dtype))
    return graph.add(Concat(1), *(graph.add(Reshape((1, 1, shape[2])), row) for row in rows))


def _repeats(ratios: tuple[float, ...]) -> int:
    """How many of the ratios are 1, an earlier one, or the inverse of an earlier one."""
    return sum(
        any(min(abs(ratio - seen), abs(ratio - 1 / seen)) < 1e-6 for seen in (1, *ratios[:index]))
        for index, ratio in enumerate(ratios)
    )


def _image_pair(layer: Layer, across: str, down: str, both: str) -> tuple[float, float]:
    """Two settings, for which a third stands in unless both are set."""
    pair, fallback = (layer.real(across, 0.0), layer.real(down, 0.0)), layer.real(both, 0.0)
    return pair if all(pair) else (fallback, fallback)


def _corners(
    smallest: tuple[float, ...], largest: tuple[float, ...], ratios: tuple[float, ...], flips: bool
) -> list[float]:
    """Left, top, right and bottom of each box of one cell, from the cell's centre. Sizes are cut to whole pixels."""
    roots = [math.sqrt(each) for ratio in ratios for each in ((ratio, 1 / ratio) if flips else (ratio,))]
    boxes: list[tuple[float, float]] = []
    for index, size in enumerate(map(int, smallest)):
        boxes.append((size, size))
        boxes += [(math.sqrt(size) * math.sqrt(int(other)),) * 2 for other in largest[index : index + 1]]
        boxes += [(size * root, size / root) for root in roots if flips or root != 1]
    return [corner for width, height in boxes for corner in (-width / 2, -height / 2, width / 2, height / 2)]
