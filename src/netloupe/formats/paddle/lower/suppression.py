"""Non-maximum suppression. A detection is a row: its class, its score, and the four coordinates of its box."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import detection
from netloupe.dialects.aten.sizes import expand_like
from netloupe.model import Dim, Fact
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Flatten,
    Gather,
    GatherND,
    Layer,
    OnnxOp,
    Reduce,
    Slot,
    TopK,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, positions, reshape, scatter, stack, unstack
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_BY_DATA = "the number of boxes that it keeps depends on the data"
_NO_SCORE = -3e38


def _shapes_only(layer: Layer, graph: Builder, why: str) -> Sequence[Slot]:
    boxes, scores = layer.input(0), layer.input(1)
    width, batch = size_along(boxes.shape, -1), scores.known_shape[0] if scores.rank == 3 else None
    rows = Fact((None, width + 2 if isinstance(width, int) else None), boxes.dtype)
    graph.explain(_BY_DATA)
    return graph.opaque(why, layer.inputs(), rows, Fact((None, 1), "int32"), Fact((batch,), "int32"))


@lowers("matrix_nms")
def matrix_nms(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _shapes_only(layer, graph, "it lowers the scores of overlapping boxes instead of dropping them")


def _best(graph: Builder, scores: Slot, count: int) -> Slot:
    """The scores with all but the `count` largest along the last axis masked out."""
    length = scores.known_shape[-1]
    if count < 0 or (isinstance(length, int) and count >= length):
        return scores
    values, places = graph.add_all(TopK(count), scores)
    return scatter(graph, _no_scores(graph, scores), places, values, axis=-1)


def _no_scores(graph: Builder, like: Slot) -> Slot:
    return expand_like(graph, graph.scalar(_NO_SCORE, like.dtype), like)


def _kept(layer: Layer, graph: Builder, boxes: Slot, scores: Slot) -> Slot:
    """A row for each box that is kept: its image, its class and its index, in that order and then by score."""
    batch, classes, count = scores.known_shape
    if not layer.flag("normalized"):  # such boxes include their last pixel
        boxes = graph.binary("add", boxes, graph.constant([0, 0, 1, 1], boxes.dtype))
    if (background := layer.integer("background_label")) >= 0:
        is_background = graph.add(Unsqueeze((1,)), graph.binary("equal", positions(graph, classes), background))
        scores = graph.add(Where(), is_background, graph.scalar(_NO_SCORE, scores.dtype), scores)
    limits = (graph.constant([layer.real(name)], "float32") for name in ("nms_threshold", "score_threshold"))
    op = OnnxOp("NonMaxSuppression", (Fact((None, 3), "int64"),), since=11)
    kept = graph.add(
        op, boxes, _best(graph, scores, layer.integer("nms_top_k")), graph.constant([END], "int64"), *limits
    )
    if (most := layer.integer("keep_top_k")) < 0:
        return kept
    left = scatter(graph, _no_scores(graph, scores), kept, graph.add(GatherND(), scores, kept))
    best = reshape(graph, _best(graph, graph.add(Flatten(1, 2), left), most), (batch, classes, count))
    is_among_best = graph.binary("greater", graph.add(GatherND(), best, kept), _NO_SCORE)
    return graph.add(OnnxOp("Compress", (Fact((None, 3), "int64"),), (("axis", 0),), since=11), kept, is_among_best)


@lowers("multiclass_nms")
def multiclass_nms(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Multi-class NMS. It also returns each detection's index among all boxes, and the count for each image."""
    boxes, scores = layer.input(0), layer.input(1)
    if scores.rank != 3 or size_along(boxes.shape, -1) != 4 or layer.optional_input(2):
        return _shapes_only(layer, graph, "its boxes differ by class, or are polygons")
    if layer.real("nms_eta") < 1 and layer.real("nms_threshold") > 0.5:
        return _shapes_only(layer, graph, "it lowers its threshold with each box that it keeps")
    batch, classes, count = scores.known_shape
    if not (isinstance(classes, int) and isinstance(count, int)) or 0 in map(
        layer.integer, ("nms_top_k", "keep_top_k")
    ):
        return _shapes_only(layer, graph, "the number of its candidates is free, or it keeps none")
    with_rank(boxes.known_shape, 3)
    graph.explain(_BY_DATA)
    kept = _kept(layer, graph, cast(graph, boxes, "float32"), cast(graph, scores, "float32"))
    image, label, index = unstack(graph, kept, 1, 3)
    place = graph.binary("add", graph.binary("mul", image, count), index)
    head = stack(graph, [cast(graph, label, scores.dtype), graph.add(GatherND(), scores, kept)], 1)
    rows = graph.add(Concat(1), head, graph.add(Gather(), graph.add(Flatten(0, 1), boxes), place))
    is_in_image = graph.binary("equal", graph.add(Unsqueeze((1,)), positions(graph, batch)), image)
    counts = graph.add(Reduce("sum", (1,)), cast(graph, is_in_image, "int32"))
    return [rows, graph.add(Unsqueeze((1,)), cast(graph, place, "int32")), counts]


@lowers("proposals")
def proposals(layer: Layer, graph: Builder) -> Sequence[Slot]:
    scores = layer.input(0)
    graph.explain(_BY_DATA)
    facts = Fact((None, 4), scores.dtype), Fact((None, 1), scores.dtype), Fact(with_rank(scores.shape, 4)[:1], "int32")
    return graph.opaque("it picks regions from anchors and scores", layer.inputs(), *facts)


@lowers("nms")
def nms(layer: Layer, graph: Builder) -> Slot:
    """Plain NMS, whose boxes are already sorted with the best first."""
    boxes = layer.input(0)
    count: Dim = with_rank(boxes.shape, 2)[0]
    if count is None:
        graph.inexact("the number of its boxes depends on the data")
    ranks = graph.binary("sub", 0, positions(graph, count, "float32"))
    return detection.nms(graph, boxes, ranks, layer.real("threshold"))
