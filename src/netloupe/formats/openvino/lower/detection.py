"""The last layers of object detectors, and those that pool regions."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import single_number, sizes_at
from netloupe.formats.openvino.lower.settings import gives, opset, stated_dtype
from netloupe.model import Dim, Fact
from netloupe.ops import (
    Builder,
    Concat,
    GatherElements,
    GatherND,
    Layer,
    OnnxOp,
    ShapeError,
    ShapeOf,
    Slice,
    Slot,
    Span,
    Unsqueeze,
)
from netloupe.ops.compose import cast, max_roi_pool, reshape
from netloupe.ops.dims import exact_quotient, product, quotient
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_DEPENDS_ON_DATA = "the number of boxes that it keeps depends on the data"


@lowers("detection_output")
def detection_output(layer: Layer, graph: Builder) -> Slot:
    """DetectionOutput, sized for the most boxes that it may keep. A row is sample, class, score and two corners."""
    boxes, scores, priors = map(layer.input, range(3))
    batch, kept, best = with_rank(boxes.shape, 2)[0], (*layer.integers("keep_top_k"), -1)[0], layer.integer("top_k")
    count = quotient(with_rank(priors.shape, 3)[2], 4 if layer.flag("normalized") else 5)
    classes = layer.integer("num_classes", 0) or exact_quotient(with_rank(scores.shape, 2)[1], count)
    rows = kept if kept > 0 else product((best if kept == -1 and best > 0 else count, classes))
    return gives(layer, graph, Fact((1, 1, product((batch, rows)), 7), boxes.dtype))[0]


@lowers("proposal")
def proposal(layer: Layer, graph: Builder) -> Sequence[Slot]:
    scores = layer.input(0)
    rows = product((with_rank(scores.shape, 4)[0], layer.count("post_nms_topn")))
    return gives(layer, graph, Fact((rows, 5), scores.dtype), Fact((rows,), scores.dtype))


def _most_kept(layer: Layer) -> Dim:
    batch, classes, boxes = with_rank(layer.input(1).shape, 3)
    bound = sizes_at(layer, 2, 1)[0] if layer.input_count > 2 else 0
    early = opset(layer) < 4
    bound = product((bound, classes)) if early else bound
    most = min(boxes, bound) if isinstance(boxes, int) and isinstance(bound, int) else None
    return most if early else product((batch, classes, most))


@lowers("nms")
def nms(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Non-maximum suppression. A row is sample, class and box. Before opset 5 the rows are padded to the maximum."""
    boxes, scores, dtype = layer.input(0), layer.input(1), stated_dtype(layer, "output_type")
    if opset(layer) < 5:
        return gives(layer, graph, Fact((_most_kept(layer), 3), dtype))
    graph.explain(_DEPENDS_ON_DATA)
    facts = Fact((None, 3), dtype), Fact((None, 3), scores.dtype), Fact((1,), dtype)
    softens = layer.input_count > 5 and single_number(layer.input(5)) != 0
    if softens or layer.op != "NonMaxSuppression" or layer.input_count < 5:
        return gives(layer, graph, *facts)
    center = layer.choice("box_encoding", {"corner": 0, "center": 1}, 0)
    reals = [cast(graph, each, "float32") for each in (boxes, scores)]
    types = ("int64", "float32", "float32")
    bounds = [reshape(graph, cast(graph, layer.input(2 + i), own), (1,)) for i, own in enumerate(types)]
    op = OnnxOp("NonMaxSuppression", (Fact((None, 3), "int64"),), (("center_point_box", center),), since=11)
    rows = graph.add(op, *reals, *bounds)
    count = graph.add(Slice((Span(0, 0, 1),)), graph.add(ShapeOf(), rows))
    best = graph.add(Unsqueeze((1,)), graph.add(GatherND(), scores, rows))
    if layer.flag("sort_result_descending"):
        sort = OnnxOp("TopK", (best.fact, Fact(best.shape, "int64")), (("axis", 0),), since=11)
        best, order = graph.add_all(sort, best, count)
        rows = graph.add(GatherElements(0), rows, graph.add(Concat(1), order, order, order))
    labels = cast(graph, graph.add(Slice((Span(1, 0, 2),)), rows), scores.dtype)
    return cast(graph, rows, dtype), graph.add(Concat(1), labels, best), cast(graph, count, dtype)


@lowers("boxes_by_class")
def boxes_by_class(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """MatrixNms and MulticlassNms: the boxes, their indices, and how many each sample has."""
    boxes, dtype = layer.input(0), stated_dtype(layer, "output_type")
    samples = layer.input(2 if layer.input_count > 2 else 0).known_shape[:1]
    graph.explain(_DEPENDS_ON_DATA)
    return gives(layer, graph, Fact((None, 6), boxes.dtype), Fact((None, 1), dtype), Fact(samples, dtype))


def _regions(layer: Layer, channels: Dim, sizes: Sequence[Dim]) -> Fact:
    return Fact((with_rank(layer.input(1).shape, 2)[0], channels, *sizes), layer.input(0).dtype, "nchw")


@lowers("roi_pool")
def roi_pool(layer: Layer, graph: Builder) -> Slot:
    x, regions = layer.input(0), layer.input(1)
    listed = layer.integers("output_size") or layer.integers("output_roi")
    layer.ignore("pooled_h", "pooled_w", "output_roi")
    sizes = (layer.count("pooled_h"), layer.count("pooled_w")) if layer.states("pooled_h") else listed
    if len(sizes) != 2:
        raise ShapeError("needs the attributes pooled_h and pooled_w", "invalid-attribute")
    fact = _regions(layer, with_rank(x.shape, 4)[1], sizes)
    if layer.text("method") != "max" or x.shape is None or regions.shape is None:
        return gives(layer, graph, fact)[0]
    return max_roi_pool(graph, x, regions, (sizes[0], sizes[1]), layer.real("spatial_scale"))


@lowers("position_sensitive_roi_pool")
def position_sensitive_roi_pool(layer: Layer, graph: Builder) -> Slot:
    return gives(layer, graph, _regions(layer, layer.count("output_dim"), [layer.count("group_size")] * 2))[0]


@lowers("roi_align")
def roi_align(layer: Layer, graph: Builder) -> Slot:
    x, sizes = layer.input(0), (layer.count("pooled_h"), layer.count("pooled_w"))
    fact = _regions(layer, with_rank(x.shape, 4)[1], sizes)
    alignments = {"asymmetric": "output_half_pixel", "half_pixel_for_nn": "half_pixel"}
    coordinates = alignments.get(layer.text("aligned_mode", "asymmetric"))
    if layer.op != "ROIAlign" or layer.text("mode") != "avg" or coordinates is None:
        return gives(layer, graph, fact, why="ONNX's RoiAlign does not sample as it does")[0]
    attributes = (
        ("coordinate_transformation_mode", coordinates),
        ("output_height", sizes[0]),
        ("output_width", sizes[1]),
        ("sampling_ratio", max(layer.integer("sampling_ratio"), 0)),
        ("spatial_scale", layer.real("spatial_scale")),
    )
    samples = cast(graph, layer.input(2), "int64")
    return graph.add(OnnxOp("RoiAlign", (fact,), attributes, since=16), x, layer.input(1), samples)


@lowers("prior_grid")
def prior_grid(layer: Layer, graph: Builder) -> Slot:
    priors = layer.input(0)
    shape = (*with_rank(layer.input(1).shape, 4)[2:], with_rank(priors.shape, 2)[0])
    return gives(layer, graph, Fact((product(shape), 4) if layer.flag("flatten") else (*shape, 4), priors.dtype))[0]


@lowers("roi_features")
def roi_features(layer: Layer, graph: Builder) -> Sequence[Slot]:
    regions, size = layer.input(0), layer.count("output_size")
    count, channels = with_rank(regions.shape, 2)[0], with_rank(layer.input(1).shape, 4)[1]
    return gives(
        layer, graph, Fact((count, channels, size, size), regions.dtype, "nchw"), Fact((count, 4), regions.dtype)
    )


@lowers("fixed_outputs")
def fixed_outputs(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A layer whose attributes alone decide its shapes, so the stored ones hold for any input size."""
    return gives(layer, graph, *(Fact(value.stored_shape, value.stored_dtype) for value in layer.node.outputs))
