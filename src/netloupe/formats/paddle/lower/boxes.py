"""Making, decoding and pooling the boxes of detectors."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.detection import roi_align
from netloupe.formats.paddle.lower.settings import with_length
from netloupe.model import Dim, Fact
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    CumSum,
    Expand,
    Flatten,
    Layer,
    Pad,
    Reduce,
    Reshape,
    ShapeError,
    Slot,
    Transpose,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import (
    box_corners,
    box_sizes,
    cast,
    default_boxes,
    distinct_ratios,
    flip,
    positions,
    real_sizes,
    scaled,
    split_at,
    split_evenly,
    stack,
)
from netloupe.ops.norms import weight_problem
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_SIZES = 100


def _by_anchor(graph: Builder, x: Slot, anchors: int, fields: int) -> Slot:
    """From a map with each anchor's fields as channels to batch × anchors × rows × columns × fields."""
    _, _, rows, columns = x.known_shape
    grouped = graph.add(Reshape((0, anchors, fields, rows, columns), copies_zeros=True), x)
    return graph.add(Transpose((0, 1, 3, 4, 2)), grouped)


def _cells(graph: Builder, rows: Dim, columns: Dim, dtype: str | None) -> Slot:
    """The coordinates of a grid's cells, as rows × columns × (x, y)."""
    across, down = positions(graph, columns, dtype), graph.add(Unsqueeze((1,)), positions(graph, rows, dtype))
    return stack(graph, [graph.add(Expand((rows, columns)), each) for each in (across, down)], -1)


@lowers("yolo_box")
def yolo_box(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Decode YOLO boxes into corners in image pixels, and scores. Both are zero where the confidence is too low."""
    x, anchors, classes = layer.input(0), layer.integers("anchors"), layer.count("class_num")
    (_, channels, rows, columns), count = with_rank(x.known_shape, 4), len(anchors) // 2
    with_length("anchors", anchors, max(2 * count, 2))
    is_aware, share = layer.flag("iou_aware"), layer.real("iou_aware_factor")
    if problem := weight_problem("list of anchors", count * (5 + classes + is_aware), channels):
        raise ShapeError(str(problem).partition(". ")[0], details=problem.details)
    overlap, x = split_at(graph, x, 1, [count]) if is_aware else (None, x)
    center, size, confidence, scores = split_at(graph, _by_anchor(graph, x, count, 5 + classes), -1, [2, 4, 5])
    center, confidence, scores = (graph.add(Activation("sigmoid"), each) for each in (center, confidence, scores))
    if overlap:
        overlap = graph.binary("pow", graph.add(Activation("sigmoid"), _by_anchor(graph, overlap, count, 1)), share)
        confidence = graph.binary("mul", graph.binary("pow", confidence, 1 - share), overlap)
    image = graph.add(Unsqueeze((1, 2, 3)), flip(graph, cast(graph, layer.input(1), x.dtype), [1]))
    pixels = graph.binary("div", image, cast(graph, real_sizes(graph, [columns, rows]), x.dtype))
    stretch = layer.real("scale_x_y")
    center = graph.binary(
        "add", scaled(graph, center, stretch, (1 - stretch) / 2), _cells(graph, rows, columns, x.dtype)
    )
    halves = [side / 2 / layer.count("downsample_ratio") for side in anchors]
    half = graph.binary("mul", graph.add(Unary("exp"), size), graph.constant(halves, x.dtype, (count, 1, 1, 2)))
    first, last = (graph.binary("mul", graph.binary(function, center, half), pixels) for function in ("sub", "add"))
    if layer.flag("clip_bbox"):
        first, last = graph.binary("max", first, 0), graph.binary("min", last, graph.binary("sub", image, 1))
    is_low, zero = graph.binary("less", confidence, layer.real("conf_thresh")), graph.scalar(0, x.dtype)
    results = graph.add(Concat(-1), first, last), graph.binary("mul", scores, confidence)
    return [graph.add(Flatten(1, 3), graph.add(Where(), is_low, zero, each)) for each in results]


def _box_sizes(layer: Layer) -> list[tuple[float, float]]:
    smallest, largest = layer.reals("min_sizes"), layer.reals("max_sizes")
    ratios = distinct_ratios(layer.reals("aspect_ratios"), layer.flag("flip"))
    with_length("max_sizes", largest, len(smallest), 0)
    if not 0 < len(smallest) <= _MAX_SIZES or min(*smallest, *largest, *ratios) <= 0:
        raise ShapeError(f"needs 1 to {_MAX_SIZES} sizes, and sizes and ratios above 0", "invalid-attribute")
    return box_sizes(smallest, largest, ratios[1:], squares_first=layer.flag("min_max_aspect_ratios_order"))


@lowers("prior_box")
def prior_box(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (_, _, rows, columns), (_, _, height, width) = (with_rank(layer.input(index).shape, 4) for index in (0, 1))
    sizes, variances, image = _box_sizes(layer), layer.reals("variances"), real_sizes(graph, [width, height])
    with_length("variances", variances, 4)
    stated = layer.real("step_w"), layer.real("step_h")
    by_size = graph.binary("div", image, real_sizes(graph, [columns, rows]))
    steps = graph.constant(stated, "float32") if all(stated) else by_size
    first = graph.binary("mul", steps, layer.real("offset"))
    corners, shape = box_corners(graph, sizes), (rows, columns, len(sizes), 4)
    boxes = default_boxes(
        graph, rows, columns, corners, first_center=first, steps=steps, image=image, clips=layer.flag("clip")
    )
    return [graph.add(Reshape(shape), boxes), graph.add(Expand(shape), graph.constant(variances, "float32"))]


@lowers("box_coder")
def box_coder(layer: Layer, graph: Builder) -> Slot:
    """Encode or decode boxes. Boxes that are not normalised include their last pixel."""
    priors, variances, targets = layer.input(0), layer.optional_input(1), layer.input(2)
    with_rank(priors.known_shape, 2)
    extra, listed, axis = int(not layer.flag("box_normalized")), layer.reals("variance"), layer.integer("axis")
    if layer.choice("code_type", {"encode_center_size": True, "decode_center_size": False}):
        shape = (with_rank(targets.shape, 2)[0], priors.known_shape[0], 4)
        return graph.opaque("it encodes boxes, for training", layer.inputs(), Fact(shape, priors.dtype))[0]
    if axis == 1:
        priors, variances = graph.add(Unsqueeze((1,)), priors), variances and graph.add(Unsqueeze((1,)), variances)
    if factors := variances or (graph.constant(listed, targets.dtype) if listed else None):
        targets = graph.binary("mul", targets, factors)
    (start, end), (shift, growth) = (split_evenly(graph, each, -1, 2) for each in (priors, targets))
    size = scaled(graph, graph.binary("sub", end, start), 1, extra)
    center = graph.binary("add", graph.binary("mul", scaled(graph, shift, 1, 0.5), size), start)
    half = scaled(graph, graph.binary("mul", graph.add(Unary("exp"), growth), size), 0.5)
    last = scaled(graph, graph.binary("add", center, half), 1, -extra)
    return graph.add(Concat(-1), graph.binary("sub", center, half), last)


@lowers("roi_align")
def roi_align_(layer: Layer, graph: Builder) -> Slot:
    """RoI align. The boxes are grouped by image, and `boxes_num` gives the number for each image."""
    x, boxes, counts = layer.input(0), layer.input(1), layer.optional_input(2)
    size, rows = (layer.count("pooled_height"), layer.count("pooled_width")), with_rank(boxes.shape, 2)[0]
    if counts and counts.shape != (1,):
        ends = graph.add(CumSum(0), cast(graph, counts, "int64"))
        is_later = graph.binary("greater_equal", graph.add(Unsqueeze((1,)), positions(graph, rows)), ends)
        owners = graph.add(Reduce("sum", (1,), keeps_axes=True), cast(graph, is_later, boxes.dtype))
        regions = graph.add(Concat(1), owners, boxes)
        if rows is None:
            graph.inexact("the number of its boxes depends on the data")
    else:
        regions = graph.add(Pad(((0, 0), (1, 0))), boxes)
        if not counts and with_rank(x.shape, 4)[0] != 1:
            graph.inexact("which image a box is in is stored beside the tensor")
    return roi_align(
        graph, x, regions, size, layer.real("spatial_scale"), layer.integer("sampling_ratio"), layer.flag("aligned")
    )


@lowers("roi_pool")
def roi_pool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, rows = layer.input(0), with_rank(layer.input(1).shape, 2)[0]
    channels = layer.integer("output_channels") if layer.defines("output_channels") else with_rank(x.shape, 4)[1]
    shape = (rows, channels, layer.count("pooled_height"), layer.count("pooled_width"))
    return graph.opaque(
        "it pools regions of an image", layer.inputs(), Fact(shape, x.dtype, "nchw"), Fact(shape, "int64")
    )
