"""Operations whose results have known shapes, but can't be computed elsewhere."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.coreml.program.lower.operands import sizes
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot
from netloupe.ops.shapes import replace_dim, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_RANDOM = "it draws random numbers"


@lowers("random")
def random(layer: Layer, graph: Builder) -> Sequence[Slot]:
    shape = sizes(layer, "shape")
    return graph.opaque(_RANDOM, [shape.computed], Fact(shape.values, layer.stored_output().dtype))


@lowers("random_categorical")
def random_categorical(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    return graph.opaque(_RANDOM, [x], Fact(replace_dim(x.known_shape, -1, layer.count("size")), x.dtype))


@lowers("non_maximum_suppression")
def non_maximum_suppression(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Non-maximum suppression. Since iOS 17 it has no score threshold or count, and the boxes are on the last axis."""
    boxes, scores, most = layer.input(0), layer.input(1), layer.count("max_boxes")
    axis, batch = 1 if layer.states("score_threshold") else 2, with_rank(boxes.shape, 3)[0]
    kept = [Fact(replace_dim(with_rank(each.shape, 3), axis, most), each.dtype) for each in (boxes, scores)]
    results = [*kept, Fact((batch, most), "int32"), Fact((batch,), "int32")]
    why = "it is not defined what pads its results where few boxes are left"
    return graph.opaque(why, [boxes, scores], *results[: layer.output_count])
