"""Operations that read or write at the positions that a tensor lists."""

from __future__ import annotations

from netloupe.formats.coreml.program.lower.operands import alike, as_indices, operand, optional, sizes
from netloupe.model import Fact
from netloupe.ops import (
    Builder,
    Gather,
    GatherElements,
    GatherND,
    Layer,
    OneHot,
    OnnxOp,
    Slot,
    Transpose,
)
from netloupe.ops.compose import cast
from netloupe.ops.compose.indexing import scatter_slices, scatter_with
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES = {name: name for name in ("update", "add", "sub", "mul", "div", "max", "min")}


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    op = Gather(layer.integer("axis"), layer.integer("batch_dims"))
    return graph.add(op, layer.input(0), as_indices(graph, layer.input(1)))


@lowers("gather_along_axis")
def gather_along_axis(layer: Layer, graph: Builder) -> Slot:
    x, indices = layer.input(0), as_indices(graph, layer.input(1))
    size_along(with_rank(x.shape, indices.rank), layer.integer("axis"))
    return graph.add(GatherElements(layer.integer("axis")), x, indices)


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherND(layer.integer("batch_dims")), layer.input(0), as_indices(graph, layer.input(1)))


@lowers("scatter", "scatter_along_axis", "scatter_nd")
def scatter_(layer: Layer, graph: Builder) -> Slot:
    (x, updates), indices = alike(graph, layer.input(0), layer.input(2)), layer.input(1)
    mode, rule = layer.choice("mode", _MODES, "update"), layer.operator.rule
    if rule == "scatter":
        return scatter_slices(graph, x, indices, updates, layer.integer("axis"), mode)
    return scatter_with(graph, x, indices, updates, mode, None if rule == "scatter_nd" else layer.integer("axis"))


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    depth, off, on = sizes(layer, "one_hot_vector_size", 1), optional(layer, "off_value"), optional(layer, "on_value")
    if not depth.is_known:
        graph.inexact("its size is computed while it runs")
    dtype = next((each.dtype for each in (on, off) if each), "int32")
    values = off or graph.scalar(0, dtype), on or graph.scalar(1, dtype)
    return graph.add(OneHot(depth.values[0], layer.integer("axis")), operand(layer, "indices"), *values)


@lowers("non_zero")
def non_zero(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    graph.explain("it depends on the data")
    found = graph.add(OnnxOp("NonZero", (Fact((x.rank, None), "int64"),)), x)
    return cast(graph, graph.add(Transpose((1, 0)), found), "int32")
