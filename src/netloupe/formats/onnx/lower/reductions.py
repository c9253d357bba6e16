"""Layers that reduce, or select from, all elements along some axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import get_args

from netloupe.formats.onnx.lower.kept import add_or_keep, keep
from netloupe.formats.onnx.lower.operands import DEPENDS_ON_DATA, are_integers, dim_of, numbers_of, setting
from netloupe.model import Dim, Fact
from netloupe.ops import ArgReduce, Builder, CumSum, Layer, Reduce, Slot, TopK
from netloupe.ops.dims import product
from netloupe.ops.op import like, resized
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import replace_dim, size_along, unknown_like
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {
    "Reduce" + function.title().replace("_", ""): function for function in get_args(ReduceFunction)
}


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    x, axes, keeps = layer.input(), setting(layer, "axes", 1), layer.flag("keepdims")
    function, may_do_nothing = _FUNCTIONS.get(layer.op, "sum"), layer.flag("noop_with_empty_axes")
    if not are_integers(axes):
        fact = resized(x.fact, unknown_like(x.shape) if keeps else None)
        return keep(layer, graph, fact, since=13 if function == "sum" else 18)[0]
    is_all = x.shape == () or not (axes or may_do_nothing)
    return graph.add(Reduce(function, None if is_all else axes, keeps), x)


@lowers("arg_reduce")
def arg_reduce(layer: Layer, graph: Builder) -> Slot:
    settings = layer.integer("axis", 0), layer.flag("keepdims"), layer.flag("select_last_index")
    return graph.add(ArgReduce("min" if layer.kind == "argmin" else "max", *settings), layer.input())


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    count = (setting(layer, "k", 1) or (None,))[0]
    op = TopK(count, layer.integer("axis", -1), layer.flag("largest", True))
    if count is not None and layer.flag("sorted", True):
        return graph.add_all(op, layer.input())
    return add_or_keep(layer, graph, op, fits=False)


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis = layer.input(), dim_of(layer.optional_input(1))
    if not isinstance(axis, int):
        return keep(layer, graph, like(x.fact))
    return [graph.add(CumSum(axis, layer.flag("exclusive"), layer.flag("reverse")), x)]


def _count_true(slot: Slot) -> Dim:
    numbers = numbers_of(slot)
    return None if numbers is None else sum(map(bool, numbers))


@lowers("non_zero")
def non_zero(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    graph.explain(DEPENDS_ON_DATA)
    return keep(layer, graph, Fact((len(x.shape) if x.shape else None, _count_true(x)), "int64"))


def _some_along_axis(layer: Layer, count: Dim) -> Fact:
    """The result of selecting `count` slices along the axis or, without an axis, `count` elements."""
    x, axis = layer.input(), layer.optional_integer("axis")
    return Fact((count,) if axis is None else x.shape and replace_dim(x.shape, axis, count), x.dtype)


@lowers("compress")
def compress(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.explain(DEPENDS_ON_DATA)
    return keep(layer, graph, _some_along_axis(layer, _count_true(layer.input(1))))


@lowers("unique")
def unique(layer: Layer, graph: Builder) -> Sequence[Slot]:
    shape, axis = layer.input().shape, layer.optional_integer("axis")
    length = None if shape is None else product(shape) if axis is None else size_along(shape, axis)
    graph.explain(DEPENDS_ON_DATA)
    return keep(layer, graph, _some_along_axis(layer, None), *(Fact((n,), "int64") for n in (None, length, None)))


@lowers("nms")
def nms(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.explain(DEPENDS_ON_DATA)
    return keep(layer, graph, Fact((None, 3), "int64"))
