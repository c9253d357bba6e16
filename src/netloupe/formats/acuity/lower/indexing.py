"""Layers that gather or scatter elements by their indices, and layers that return a tensor's size."""

from __future__ import annotations

from netloupe.formats.acuity.inputs import known_dtype
from netloupe.formats.acuity.lower.common import NOT_KNOWN, as_indices, as_stated_type
from netloupe.formats.acuity.lower.parameters import by_axis, count, word
from netloupe.model import Fact
from netloupe.ops import (
    Builder,
    Gather,
    GatherElements,
    GatherND,
    Layer,
    OneHot,
    Reduce,
    ShapeOf,
    Slot,
    Window,
    compose,
)
from netloupe.ops.compose import filled, window_indices
from netloupe.ops.dims import quotient, total
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    op = Gather(layer.integer("axis"), layer.integer("batch_dims", 0))
    return graph.add(op, layer.input(0), as_indices(graph, layer.input(1)))


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherND(layer.integer("batch_dims")), layer.input(0), as_indices(graph, layer.input(1)))


@lowers("gather_elements")
def gather_elements(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherElements(layer.integer("axis", 0)), layer.input(0), as_indices(graph, layer.input(1)))


@lowers("scatter_nd")
def scatter_nd(layer: Layer, graph: Builder) -> Slot:
    """Scatter into zeros. Updates with equal indices are added up."""
    inputs, shape = layer.inputs(), by_axis(layer, graph, "shape", 2)
    result = Fact(shape, inputs[-1].dtype)
    if len(inputs) != 2:
        return graph.opaque(NOT_KNOWN, inputs, result)[0]
    return compose.scatter(graph, filled(graph, shape, 0, result.dtype), inputs[0], inputs[1], reduction="add")


@lowers("scatter")
def scatter(layer: Layer, graph: Builder) -> Slot:
    """Scatter into the first input: along one axis if the operator has one, and otherwise by full indices."""
    x = layer.input()
    if layer.input_count != 3 or word(layer, "reduction") != "none":
        return graph.opaque(NOT_KNOWN, layer.inputs(), like(x.fact))[0]
    axis = layer.integer("axis") if layer.defines("axis") else None
    return compose.scatter(graph, x, layer.input(1), layer.input(2), axis=axis)


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    dtype = known_dtype(layer.text("dtype", ""))
    if dtype is None:
        graph.inexact("its dtype is no known element type")
    off, on = (graph.scalar(layer.real(name, 0.0), dtype) for name in ("off_value", "on_value"))
    return graph.add(OneHot(count(layer, "depth"), layer.integer("axis")), as_indices(graph, layer.input()), off, on)


@lowers("frames")
def frames(layer: Layer, graph: Builder) -> Slot:
    """Cut an axis into overlapping frames, each of which becomes a row."""
    x, length, step = layer.input(), count(layer, "frame_length"), count(layer, "frame_step")
    axis, shape = axis_index(layer.integer("axis"), x.rank), x.known_shape
    rows = total((quotient(total((shape[axis], -1 if layer.flag("pad_end") else -length)), step), 1))
    rows = max(rows, 0) if isinstance(rows, int) else rows
    if not isinstance(rows, int) or not rows or layer.flag("pad_end"):
        return graph.opaque(NOT_KNOWN, [x], Fact((*shape[:axis], rows, length, *shape[axis + 1 :]), x.dtype))[0]
    layer.ignore("pad_value")
    return graph.add(Gather(axis), x, window_indices(graph, Window(length, step), rows))


@lowers("shape")
def shape_of(layer: Layer, graph: Builder) -> Slot:
    return as_stated_type(layer, graph, graph.add(ShapeOf(), layer.input()), "out_type")


@lowers("count")
def count_of(layer: Layer, graph: Builder) -> Slot:
    """The number of the input's axes for the kind `rank`, and otherwise of its elements."""
    sizes = graph.add(ShapeOf(), layer.input())
    factors = graph.add(ShapeOf(), sizes) if layer.kind == "rank" else sizes
    return as_stated_type(layer, graph, graph.add(Reduce("prod", None), factors), "out_type", "int32")
