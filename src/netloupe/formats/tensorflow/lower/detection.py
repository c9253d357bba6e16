"""Picking the boxes of a detector, and cutting them out of images."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from netloupe.dialects.tensorflow.lower.indexing import BY_DATA
from netloupe.dialects.tensorflow.operands import single_number, sizes_at
from netloupe.dialects.tensorflow.padding import padded_by
from netloupe.formats.tensorflow.lower.settings import ranked
from netloupe.formats.tensorflow.lower.shapes_only import gives
from netloupe.model import Dim, Fact
from netloupe.ops import (
    Builder,
    Concat,
    Flatten,
    Gather,
    Layer,
    OnnxOp,
    ShapeOf,
    Slice,
    Slot,
    Span,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, positions, real_size, reshape, scaled, select
from netloupe.ops.dims import product, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _setting(layer: Layer, graph: Builder, index: int, dtype: str) -> Slot:
    """A scalar input as the one-element vector that ONNX requires."""
    return reshape(graph, cast(graph, layer.input(index), dtype), (1,))


@lowers("suppress")
def suppress(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Non-maximum suppression. V4 also returns the number of boxes kept, and V5 returns their scores before that."""
    boxes, scores = ranked(graph, layer.input(0), 2), ranked(graph, layer.input(1), 1)
    is_first = layer.defines("iou_threshold")
    overlap = (
        graph.constant([layer.real("iou_threshold")], "float32") if is_first else _setting(layer, graph, 3, "float32")
    )
    least = _setting(layer, graph, 4, "float32") if layer.input_count > 4 else None
    if layer.input_count > 5 and single_number(layer.input(5)) != 0:
        graph.inexact("it lowers the scores of overlapping boxes instead of dropping them")
    graph.explain(BY_DATA)
    batched = (
        graph.add(Unsqueeze((0,)), cast(graph, boxes, "float32")),
        graph.add(Unsqueeze((0, 1)), cast(graph, scores, "float32")),
    )
    op = OnnxOp("NonMaxSuppression", (Fact((None, 3), "int64"),))
    kept = select(graph, graph.add(op, *batched, _setting(layer, graph, 2, "int64"), overlap, least), 1, 2)
    results = [cast(graph, kept, "int32"), *([graph.add(Gather(), scores, kept)] if layer.output_count > 2 else [])]
    count = graph.add(ShapeOf(), kept)
    if layer.flag("pad_to_max_output_size"):
        missing = graph.binary("sub", _setting(layer, graph, 2, "int64"), count)
        amounts = graph.add(Concat(0), graph.constant([0], "int64"), missing)
        results = [padded_by(graph, each, amounts, sizes_at(layer, 2, 1)) for each in results]
    return [*results, cast(graph, reshape(graph, count, ()), "int32")][: layer.output_count]


@lowers("detections")
def detections(layer: Layer, graph: Builder) -> Sequence[Slot]:
    batch, _, classes = with_rank(layer.input(1).shape, 3)
    (count,) = sizes_at(layer, 3, 1)
    if layer.flag("pad_per_class"):
        room = product((*sizes_at(layer, 2, 1), classes))
        count = min(count, room) if isinstance(count, int) and isinstance(room, int) else None
    return gives(
        layer, graph, "it picks the boxes of detections", (batch, count, 4), (batch, count), (batch, count), (batch,)
    )


def _places(graph: Builder, boxes: Slot, side: int, size: Dim, count: int) -> tuple[Slot, Slot]:
    """Each sample's position along one axis, as boxes × samples, clamped to the image; and whether it was inside."""
    last = real_size(graph, total((size, -1)))
    start, end = (graph.add(Slice((Span(1, column, column + 1),)), boxes) for column in (side, side + 2))
    if count == 1:
        places = graph.binary("mul", scaled(graph, graph.binary("add", start, end), 0.5), last)
    else:
        step = graph.binary("div", graph.binary("mul", graph.binary("sub", end, start), last), count - 1)
        places = graph.binary(
            "add", graph.binary("mul", start, last), graph.binary("mul", positions(graph, count, "float32"), step)
        )
    inside = graph.binary("min", graph.binary("max", places, 0), last)
    return inside, graph.binary("equal", inside, places)


@lowers("crop_and_resize")
def crop_and_resize(layer: Layer, graph: Builder) -> Slot:
    """CropAndResize.

    A box is top, left, bottom and right, as fractions of the distance between the outermost pixels.
    """
    images, boxes, owners = (ranked(graph, layer.input(index), rank) for index, rank in enumerate((4, 2, 1)))
    (_, height, width, channels), (rows, columns) = images.known_shape, sizes_at(layer, 3, 2)
    if not (isinstance(rows, int) and isinstance(columns, int)):
        return graph.opaque(
            COMPUTED_SIZES, [images], Fact((boxes.known_shape[0], rows, columns, channels), "float32", "nhwc")
        )[0]
    down, across = _places(graph, boxes, 0, height, rows), _places(graph, boxes, 1, width, columns)
    (y, is_inside_y), (x, is_inside_x) = (
        [graph.add(Unsqueeze((axis,)), each) for each in pair] for axis, pair in ((2, down), (1, across))
    )
    pixels = graph.add(Flatten(0, 2), cast(graph, images, "float32"))
    first_row = graph.binary(
        "mul", graph.add(Unsqueeze((1, 2)), cast(graph, owners, "int64")), graph.scalar(height, "int64")
    )

    def pixel(row: Slot, column: Slot) -> Slot:
        before = graph.binary(
            "mul", graph.binary("add", first_row, cast(graph, row, "int64")), graph.scalar(width, "int64")
        )
        return graph.add(Gather(), pixels, graph.binary("add", before, cast(graph, column, "int64")))

    def between(place: Slot, sample: Callable[[Slot], Slot]) -> Slot:
        if layer.choice("method", {"bilinear": False, "nearest": True}):
            return sample(graph.add(Unary("floor"), graph.binary("add", place, 0.5)))
        whole = graph.add(Unary("floor"), place)
        first, second = sample(whole), sample(graph.add(Unary("ceil"), place))
        fraction = graph.add(Unsqueeze((3,)), graph.binary("sub", place, whole))
        return graph.binary("add", first, graph.binary("mul", graph.binary("sub", second, first), fraction))

    result = between(y, lambda row: between(x, functools.partial(pixel, row)))
    is_inside = graph.add(Unsqueeze((3,)), graph.binary("and", is_inside_y, is_inside_x))
    return graph.named(
        graph.add(Where(), is_inside, result, graph.scalar(layer.real("extrapolation_value"), "float32")), "nhwc"
    )
