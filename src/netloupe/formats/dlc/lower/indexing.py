"""Layers that read or write elements at the indices that an input holds."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.dlc.lower.common import integer, operand, stored_shapes
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Gather, GatherElements, GatherND, Layer, OneHot, Slot, Squeeze, compose
from netloupe.ops.compose import at_least_vector, cast
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_REDUCTIONS: Mapping[str | None, str] = {None: "", "NONE": "", "ADD": "add", "MUL": "mul", "MAX": "max"}


def _indices(layer: Layer, graph: Builder, index: int) -> Slot:
    indices = layer.input(index)
    if is_float(indices.dtype):
        graph.inexact("it is not known how it rounds its indices, which are real numbers")
    return indices if indices.dtype in ("int32", "int64") else cast(graph, indices, "int64")


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    x, indices, stored = layer.input(), _indices(layer, graph, 1), stored_shapes(layer)[1]
    if indices.shape == (1,) and x.shape and stored and len(stored) < x.rank:  # the index is a scalar
        indices = graph.add(Squeeze((0,)), indices)
    return at_least_vector(graph, graph.add(Gather(integer(layer, "axis", 0)), x, indices))


@lowers("like_indices")
def gather_elements(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(), integer(layer, "axis", 0)
    size_along(x.shape, axis)
    return graph.add(GatherElements(axis), x, _indices(layer, graph, 1))


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    op = GatherND(layer.integer("batch_dims", 0))
    return at_least_vector(graph, graph.add(op, layer.input(), _indices(layer, graph, 1)))


@lowers("scatter")
def scatter(layer: Layer, graph: Builder) -> Slot:
    x, reduction = layer.input(), layer.choice("reduction", _REDUCTIONS, "")
    axis = integer(layer, "axis", 0) if layer.defines("axis") else None
    return compose.scatter(
        graph, x, _indices(layer, graph, 1), operand(layer, graph, 2), axis=axis, reduction=reduction
    )


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    op = OneHot(integer(layer, "depth"), integer(layer, "axis", -1))
    off, on = layer.real("off_value", 0), layer.real("on_value", 1)
    if any(value.quantization for value in layer.node.outputs):
        graph.inexact("it is not known whether its on_value and off_value are codes")
    return graph.add(op, _indices(layer, graph, 0), graph.scalar(off, "float32"), graph.scalar(on, "float32"))
