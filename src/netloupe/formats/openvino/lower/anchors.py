"""The default boxes of SSD, and YOLO's last activation."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import sizes_at
from netloupe.formats.openvino.lower.settings import gives
from netloupe.model import Details, Fact
from netloupe.ops import Activation, Builder, Concat, Flatten, Layer, Reshape, ShapeError, Slot, Softmax
from netloupe.ops.compose import (
    box_corners,
    box_sizes,
    cast,
    default_boxes,
    distinct_ratios,
    real_sizes,
    reshape,
    split_at,
    with_variances,
)
from netloupe.ops.dims import differs, product
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_BOXES = 1000
_USUAL_VARIANCE = 0.1


def _boxes(
    layer: Layer, graph: Builder, sizes: Sequence[tuple[float, float]], steps: Sequence[float], offset: float
) -> Slot:
    """The default boxes. `sizes` and `steps` are (x, y) in pixels. Without steps, the cells divide the image evenly."""
    (rows, columns), (height, width) = sizes_at(layer, 0, 2), sizes_at(layer, 1, 2)
    variances = layer.reals("variance") or (_USUAL_VARIANCE,)
    if len(variances) not in (1, 4) or not 0 < len(sizes) <= _MAX_BOXES:
        details: Details = {"value": (len(sizes), len(variances))}
        message = f"can't make {len(sizes)} boxes for each cell with {len(variances)} variances"
        raise ShapeError(message, "invalid-attribute", details=details)
    graph.inexact(COMPUTED_SIZES if None in (rows, columns, height, width) else "")
    image = real_sizes(graph, (width, height))
    even = graph.binary("div", image, real_sizes(graph, (columns, rows)))
    pitch = graph.constant(steps, "float32") if any(steps) else even
    first = graph.binary("mul", pitch, offset)
    corners, clips = box_corners(graph, sizes), layer.flag("clip")
    boxes = default_boxes(graph, rows, columns, corners, first_center=first, steps=pitch, image=image, clips=clips)
    return cast(graph, with_variances(graph, boxes, variances), layer.stored_output().dtype)


@lowers("prior_box")
def prior_box(layer: Layer, graph: Builder) -> Slot:
    smallest, largest = layer.reals("min_size")[:_MAX_BOXES], layer.reals("max_size")[:_MAX_BOXES]
    ratios = distinct_ratios(layer.reals("aspect_ratio"), layer.flag("flip"))
    if layer.reals("fixed_size") or layer.reals("density") or not layer.flag("scale_all_sizes"):
        return _unusual_boxes(layer, graph, len(smallest), len(largest), len(ratios))
    layer.ignore("fixed_ratio")
    if min(*smallest, *largest, *ratios, 1) < 0:
        raise ShapeError("has a size or an aspect ratio below 0", "invalid-attribute")
    sizes = box_sizes(smallest, largest, ratios[1:], squares_first=layer.flag("min_max_aspect_ratios_order"))
    step, offset = layer.real("step"), layer.real("offset")
    return _boxes(layer, graph, sizes, (step, step), offset if step else 0.5)


def _unusual_boxes(layer: Layer, graph: Builder, smallest: int, largest: int, ratios: int) -> Slot:
    count = ratios * smallest + largest if layer.flag("scale_all_sizes") else ratios + smallest - 1
    count = ratios * len(layer.reals("fixed_size")) or count
    for density in layer.reals("density"):
        count += (len(layer.reals("fixed_ratio")) or ratios) * (int(min(abs(density), _MAX_BOXES)) ** 2 - 1)
    fact = Fact((2, product((*sizes_at(layer, 0, 2), count, 4))), "float32")
    return gives(layer, graph, fact, why="its boxes are not those of SSD")[0]


@lowers("clustered_prior_box")
def clustered_prior_box(layer: Layer, graph: Builder) -> Slot:
    widths, heights, step = layer.reals("width"), layer.reals("height"), layer.real("step")
    if len(widths) != len(heights):
        details: Details = {"value": len(heights), "expected": len(widths), "unit": "values"}
        raise ShapeError(f"has {len(widths)} widths, but {len(heights)} heights", "invalid-attribute", details=details)
    layer.ignore("img_w", "img_h", "img_size", "flip")  # early converters wrote these, and the runtime reads none
    steps = layer.real("step_w") or step, layer.real("step_h") or step
    return _boxes(layer, graph, list(zip(widths, heights, strict=True)), steps, layer.real("offset"))


@lowers("region_yolo")
def region_yolo(layer: Layer, graph: Builder) -> Slot:
    """RegionYolo. Each box has a position, a size, a confidence and class scores. The size gets no activation."""
    x, coordinates, classes = layer.input(), layer.count("coords"), layer.integer("classes")
    has_softmax, (batch, channels, *sizes) = layer.flag("do_softmax"), with_rank(x.known_shape, 4)
    layer.ignore("anchors", "num", "mask", "axis", "end_axis")
    boxes, each = layer.count("num") if has_softmax else len(layer.integers("mask")), coordinates + 1 + classes
    if differs(channels, boxes * each) or coordinates < 2 or classes < 1:
        details: Details = {"value": channels, "expected": boxes * each, "unit": "channels"}
        raise ShapeError(f"has {boxes} boxes of {each} numbers, but gets {channels} channels", details=details)
    place, size, *scores = split_at(
        graph,
        graph.add(Reshape((batch, boxes, each, *sizes)), x),
        2,
        [2, coordinates, coordinates + 1][: 2 + has_softmax],
    )
    place, confidence = (graph.add(Activation("sigmoid"), part) for part in (place, scores[0]))
    y = graph.add(Concat(2), place, size, confidence, *(graph.add(Softmax(2), part) for part in scores[1:]))
    y = graph.named(reshape(graph, y, x.known_shape), "nchw")
    return graph.add(Flatten(layer.integer("axis"), layer.integer("end_axis")), y) if has_softmax else y
