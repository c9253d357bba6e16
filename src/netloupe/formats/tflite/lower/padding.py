"""Operators that add elements between those of their input."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.lower.movement import fill_value
from netloupe.dialects.tensorflow.operands import integers_at
from netloupe.dialects.tensorflow.padding import padded
from netloupe.model import Details
from netloupe.ops import Builder, Flatten, Layer, Pad, ShapeError, Slot, Unsqueeze
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def spread(graph: Builder, x: Slot, steps: Sequence[int], value: Slot | None) -> Slot:
    """Move the elements `steps` apart along each axis, and fill the gaps with `value`."""
    shape = with_rank(x.shape, len(steps))
    if min(steps, default=1) < 1:
        details: Details = {"value": tuple(steps)}
        raise ShapeError(f"can't spread elements by {list(steps)}", "invalid-attribute", details=details)
    x = x if x.shape is not None else graph.unknown(x, shape)
    for axis, step in enumerate(steps):
        if step > 1 and shape[axis] != 0:
            gaps = [(0, (step - 1) * (each == axis + 1)) for each in range(len(steps) + 1)]
            x = graph.add(Flatten(axis, axis + 1), padded(graph, graph.add(Unsqueeze((axis + 1,)), x), gaps, value))
            x = graph.add(Pad(tuple((0, (1 - step) * (each == axis)) for each in range(len(steps)))), x)
    return x


@lowers("dilate")
def dilate(layer: Layer, graph: Builder) -> Slot:
    return spread(graph, layer.input(0), integers_at(layer, 1), fill_value(layer, graph, 2))


@lowers("hlo_pad")
def hlo_pad(layer: Layer, graph: Builder) -> Slot:
    before, after, gaps = map(layer.integers, ("edge_padding_low", "edge_padding_high", "interior_padding"))
    if len(before) != len(after):
        raise ShapeError("needs two amounts for each axis", "invalid-attribute")
    value = fill_value(layer, graph, 1)
    x = spread(graph, layer.input(0), [gap + 1 for gap in gaps], value)
    return padded(graph, x, list(zip(before, after, strict=True)), value)
