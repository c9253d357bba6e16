"""Operators that have no counterpart among the operations, so that only their shapes are worked out."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import port_index, sizes_at
from netloupe.model import Fact, Shape
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError
from netloupe.ops.dims import product, quotient, total
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_RANDOM = "it draws random numbers"
_TABLE = "it works on a hash table"
_DETECTIONS = "it picks the boxes of detections"


def _gives(layer: Layer, graph: Builder, why: str, *shapes: Shape | None) -> Sequence[Slot]:
    """Opaque outputs with these shapes, and with the element types that the file states."""
    return graph.opaque(why, map(layer.optional_input, range(layer.input_count)), *map(Fact, shapes))


@lowers("like_second")
def like_second(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, _TABLE, layer.input(1).shape)


@lowers("single")
def single(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, _TABLE, *[(1,)] * layer.output_count)


@lowers("shape_from_operand")
def shape_from_operand(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """An operator whose input named "shape" holds the shape of its output."""
    if (index := port_index(layer, "shape")) < 0:
        raise UnknownShapeError("its catalogue entry has no input named shape")
    return _gives(layer, graph, _RANDOM, sizes_at(layer, index))


@lowers("multinomial")
def multinomial(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, _RANDOM, (with_rank(layer.input(0).shape, 2)[0], *sizes_at(layer, 1)))


@lowers("hash")
def hash_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    functions, bits = with_rank(layer.input().shape, 2)
    is_sparse = layer.choice("type", {"SPARSE": True}, False)
    return _gives(layer, graph, "it computes hashes", (functions if is_sparse else product((functions, bits)),))


@lowers("rfft2d")
def rfft2d(layer: Layer, graph: Builder) -> Sequence[Slot]:
    shape, (height, width) = layer.input(0).shape, sizes_at(layer, 1, 2)
    result = shape and (*shape[:-2], height, total((quotient(width, 2), 1)))
    return _gives(layer, graph, "it computes on complex numbers", result)


@lowers("suppress")
def suppress(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Non-maximum suppression. The last output is the number of boxes kept; the others are padded to the maximum."""
    return _gives(layer, graph, _DETECTIONS, *[sizes_at(layer, 2)] * (layer.output_count - 1), ())


@lowers("detections")
def detections(layer: Layer, graph: Builder) -> Sequence[Slot]:
    counts = layer.optional_integer("max_detections"), layer.optional_integer("max_classes_per_detection")
    boxes = product(counts)
    return _gives(layer, graph, _DETECTIONS, (1, boxes, 4), (1, boxes), (1, boxes), (1,))
