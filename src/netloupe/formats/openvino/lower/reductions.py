"""Reductions, and searching along an axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.tensorflow.operands import integers_at, sizes_at
from netloupe.formats.openvino.lower.settings import stated_dtype
from netloupe.model import Fact
from netloupe.ops import Builder, CumSum, GatherElements, Layer, OnnxOp, Reduce, Slot, TopK, Unary
from netloupe.ops.compose import cast, reshape
from netloupe.ops.reductions import REDUCTIONS_BY_KIND, ReduceFunction
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {
    **REDUCTIONS_BY_KIND,
    "reduce_all": "min",
    "reduce_any": "max",
    "reduce": "l1",
}


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    """A reduction. Without axes, each element is reduced on its own."""
    x, axes, keeps_axes = layer.input(0), integers_at(layer, 1), layer.flag("keep_dims")
    function = _FUNCTIONS[layer.kind]
    if not axes or x.shape == ():
        return graph.add(Unary("abs"), x) if function in ("l1", "l2") else x
    return graph.add(Reduce(function, axes, keeps_axes), x)


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """TopK, with the count capped at the axis's size. Where no order is promised, we sort by value."""
    x, (count,), axis = layer.input(0), sizes_at(layer, 1, 1), layer.integer("axis")
    largest, size = layer.choice("mode", {"max": True, "min": False}, True), size_along(x.shape, axis)
    by_index = layer.choice("sort", {"value": False, "none": False, "index": True}, False)
    layer.ignore("stable")
    op = TopK(min(count, size) if isinstance(count, int) and isinstance(size, int) else count, axis, largest)
    if count is None:
        onnx = OnnxOp("TopK", tuple(op.infer(x.fact).outputs), (("axis", axis), ("largest", int(largest))), since=11)
        values, indices = graph.add_all(onnx, x, reshape(graph, cast(graph, layer.input(1), "int64"), (1,)))
    else:
        values, indices = graph.add_all(op, x)
    if by_index and count != 1:
        indices = graph.add(TopK(size_along(indices.shape, axis), axis, largest=False), indices)
        values = graph.add(GatherElements(axis), x, indices)
    return values, cast(graph, indices, stated_dtype(layer, "index_element_type"))


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    axis = integers_at(layer, 1, 1)[0] if layer.input_count > 1 else 0
    return graph.add(CumSum(axis, layer.flag("exclusive"), layer.flag("reverse")), layer.input(0))


@lowers("non_zero")
def non_zero(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    graph.explain("the size depends on the data")
    if x.shape == ():
        graph.inexact("its input is a single number")
    found = OnnxOp("NonZero", (Fact((None if x.shape is None else x.rank or 1, None), "int64"),), since=9)
    mask = x if x.dtype == "bool" else graph.binary("not_equal", x, 0)
    return cast(graph, graph.add(found, mask), stated_dtype(layer, "output_type"))
