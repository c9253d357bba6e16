"""Operators that reshape a value, return its shape, or create a value from sizes."""

from __future__ import annotations

import math

from netloupe.dialects.tensorflow.operands import (
    expanded,
    index_type,
    integers_at,
    rank_of,
    sizes_at,
    with_computed_sizes,
)
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, Layer, Range, Reshape, ShapeOf, Slot, Squeeze, Transpose, Unsqueeze
from netloupe.ops.compose import cast, positions
from netloupe.ops.shapes import broadcast
from netloupe.rules import Lowerings

lowers = Lowerings()


def reshaped(layer: Layer, graph: Builder) -> Slot:
    """Reshape the first input to the shape that the second lists."""
    x, op = layer.input(0), Reshape(sizes_at(layer, 1))
    if None in op.shape:
        return with_computed_sizes(graph, "Reshape", op.infer(x.fact).outputs[0].shape, x, layer.input(1))
    return graph.add(op, x)


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Squeeze(layer.integers("squeeze_dims") or None), layer.input())


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unsqueeze(integers_at(layer, 1)), layer.input(0))


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(integers_at(layer, 1)), layer.input(0))


@lowers("shape")
def shape(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(ShapeOf(), layer.input()), index_type(layer, "out_type", "int32"))


@lowers("rank")
def rank(layer: Layer, graph: Builder) -> Slot:
    return rank_of(graph, layer.input())


@lowers("broadcast_args")
def broadcast_args(layer: Layer, graph: Builder) -> Slot:
    """The shape to which two shapes broadcast."""
    a, b = layer.input(0), layer.input(1)
    sizes = broadcast([sizes_at(layer, 0), sizes_at(layer, 1)]) or ()
    if None not in sizes:
        return graph.constant(sizes, a.dtype)
    both = with_computed_sizes(graph, "Expand", sizes, expanded(graph, graph.scalar(0, "float32"), a), b)
    return cast(graph, graph.add(ShapeOf(), both), a.dtype)


@lowers("broadcast_to")
def broadcast_to(layer: Layer, graph: Builder) -> Slot:
    return expanded(graph, layer.input(0), layer.input(1))


@lowers("fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    return expanded(graph, layer.input(1), layer.input(0))


@lowers("zeros_like", "ones_like")
def filled_like(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return expanded(graph, graph.scalar(int(layer.operator.rule == "ones_like"), x.dtype), graph.add(ShapeOf(), x))


@lowers("range")
def range_(layer: Layer, graph: Builder) -> Slot:
    bounds = [layer.input(index) for index in range(3)]
    numbers = [item for slot in bounds for item in (slot.fact.contents or ())[:1] if isinstance(item, float)]
    if len(numbers) == 3 and numbers[2] and bounds[0].dtype != "float64":
        # The runtime counts the steps in float32, which can give one fewer than double precision does.
        steps = as_float32(as_float32(numbers[1] - numbers[0]) / numbers[2])
        if 0 <= steps < 2**31:
            counter = positions(graph, math.ceil(steps), bounds[0].dtype)
            return graph.binary("add", graph.binary("mul", counter, numbers[2]), numbers[0])
    return graph.add(Range(), *bounds)
