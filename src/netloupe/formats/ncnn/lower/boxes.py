"""The layers of detectors: default boxes, pooling within a box, and post-processing."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.formats.ncnn.blobs import size_of
from netloupe.formats.ncnn.lower.operands import float_input, ignore_other_forms
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import Builder, Layer, Slot
from netloupe.ops.compose import (
    box_corners,
    box_sizes,
    default_boxes,
    real_size,
    real_sizes,
    stretched,
    with_variances,
)
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_BOXES = 256
"""Most default boxes for one position."""


def _post_processing(layer: Layer, graph: Builder, *shapes: Shape) -> Sequence[Slot]:
    graph.explain("the number of boxes depends on the data")
    inputs = map(layer.optional_input, range(layer.input_count))
    return graph.opaque("it is detection post-processing", inputs, *(Fact(shape, "float32") for shape in shapes))


@lowers("detections")
def detections(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _post_processing(layer, graph, (None, 6))


@lowers("proposal")
def proposal(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _post_processing(layer, graph, (None, 1, 4), (None, 1, 1))


@lowers("roi_pool")
def roi_pool(layer: Layer, graph: Builder) -> Slot:
    """Pooling within one box, which is given as left, top, right and bottom."""
    x, box, sizes = (
        float_input(layer, graph),
        layer.optional_input(1),
        (layer.integer("pooled_height"), layer.integer("pooled_width")),
    )
    channels = layer.integer("output_dim") if layer.defines("output_dim") else size_of(x.shape, "c")
    result, why = Fact((channels, *sizes), x.dtype, "chw"), ""
    if layer.defines("output_dim"):
        why = "ONNX has no position-sensitive pooling"
    elif layer.kind != "roi_align":
        why = "its bins do not always have the edges that ONNX's MaxRoiPool gives them"
    elif layer.integer("version", 0) != 1:
        why = "its version 0 samples a box in a way that ONNX's RoiAlign does not"
    elif box is None or box.shape != (4,) or box.dtype != "float32" or len(x.shape or ()) != 3 or min(sizes) < 1:
        why = "it needs an image, one box and a size to pool to"
    if why or box is None:
        return graph.opaque(why, [x, box], result)[0]
    image, boxes = (graph.add(ops.Unsqueeze((0,)), each) for each in (x, box))
    attributes = (
        ("coordinate_transformation_mode", "half_pixel" if layer.flag("aligned") else "output_half_pixel"),
        ("output_height", sizes[0]),
        ("output_width", sizes[1]),
        ("sampling_ratio", max(layer.integer("sampling_ratio", 0), 0)),
        ("spatial_scale", layer.real("spatial_scale", 1)),
    )
    op = ops.OnnxOp("RoiAlign", (Fact((1, channels, *sizes), x.dtype),), attributes, since=16)
    y = graph.add(op, image, boxes, graph.constant([0], "int64"))
    return graph.named(graph.add(ops.Squeeze((0,)), y), "chw")


@lowers("prior_box")
def prior_box(layer: Layer, graph: Builder) -> Slot:
    """SSD's default boxes, and their variances. They depend only on the sizes of the inputs."""
    x, flips = layer.input(), layer.flag("flip")
    smallest, largest, ratios = map(layer.reals, ("min_sizes", "max_sizes", "aspect_ratios"))
    cells = [size_of(x.shape, axis) for axis in "wh"]
    image: list[Dim] = [layer.integer(f"image_{side}", 0) for side in ("width", "height")]
    ignore_other_forms(layer)
    is_mxnet = layer.input_count == 1 and image == [UNSET, UNSET] and not largest
    count = (
        len(smallest) - 1 + len(ratios) if is_mxnet else len(smallest) * (1 + len(ratios) * (1 + flips)) + len(largest)
    )
    length = product((4, *cells, count))
    whole = layer.optional_input(1)
    image = [
        size_of(whole.shape if whole else None, axis) if size == UNSET else size
        for axis, size in zip("wh", image, strict=True)
    ]
    is_sound = smallest and min(*smallest, *largest, *ratios, 1) > 0 and len(largest) in (0, len(smallest))
    if not is_sound or not 0 < count <= _MAX_BOXES or None in cells or not (ratios if is_mxnet else all(image)):
        shape = (length,) if is_mxnet else (2, length)
        return graph.opaque("the sizes of its boxes or of its image are not known", [x], Fact(shape, x.dtype))[0]
    extent = real_sizes(graph, [1, 1] if is_mxnet else image)
    if is_mxnet:  # its widths are stretched so that a box is square on the feature map
        sizes = [(size, size) for size in smallest] + [stretched(smallest[0], ratio) for ratio in ratios[1:]]
        aspect = graph.binary("div", real_size(graph, cells[1]), real_sizes(graph, cells))
        corners = graph.binary("mul", box_corners(graph, sizes), aspect)
    else:
        stretches = [each for ratio in ratios for each in (ratio, 1 / ratio)[: 1 + flips]]
        corners = box_corners(graph, box_sizes(smallest, largest, stretches))
    first, steps = _spacing(layer, graph, cells, extent, is_mxnet)
    boxes = default_boxes(
        graph, cells[1], cells[0], corners, first_center=first, steps=steps, image=extent, clips=layer.flag("clip")
    )
    if is_mxnet:
        return boxes
    return with_variances(graph, boxes, [layer.real(f"variances_{index}", 0) for index in range(4)])


def _spacing(layer: Layer, graph: Builder, cells: Sequence[Dim], extent: Slot, is_mxnet: bool) -> tuple[Slot, Slot]:
    """The centre of the first cell, and the steps to the next, each as (x, y)."""
    fitting = graph.binary("div", extent, real_sizes(graph, cells))
    if layer.flag("step_mmdetection") and not is_mxnet:
        fitting = graph.add(ops.Unary("ceil"), fitting)
    stated = graph.constant([layer.real(f"step_{side}", UNSET) for side in ("width", "height")], "float32")
    steps = graph.add(ops.Where(), graph.binary("equal", stated, UNSET), fitting, stated)
    spans = graph.binary("sub", steps, 1) if layer.flag("center_mmdetection") and not is_mxnet else steps
    return graph.binary("mul", spans, layer.real("offset", 0)), steps
