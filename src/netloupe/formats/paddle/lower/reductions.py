"""Sums, norms, extremes and their positions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten import movement, reductions
from netloupe.dialects.aten.sizes import length_of
from netloupe.formats.paddle.lower.settings import as_stored, integer, integers, size, stated_dtype
from netloupe.ops import Builder, CumSum, Layer, Reduce, Slot
from netloupe.ops.compose import cast
from netloupe.ops.reductions import REDUCTIONS_BY_KIND, ReduceFunction
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {**REDUCTIONS_BY_KIND, "reduce_all": "min", "reduce_any": "max"}
_BY_NAME: Mapping[str, ReduceFunction] = {"logsumexp": "log_sum_exp", "l1_norm": "l1", "squared_l2_norm": "sum_square"}


def _axes(layer: Layer, graph: Builder) -> tuple[int, ...] | None:
    axes = integers(layer, graph, "axis")
    return None if layer.flag("reduce_all") or not axes or layer.input(0).shape == () else axes


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    x, function = layer.input(0), _BY_NAME.get(layer.op) or _FUNCTIONS.get(layer.kind, "sum")
    if layer.kind in ("reduce_all", "reduce_any"):
        x = cast(graph, x, "bool")
    elif function == "sum":
        x = cast(graph, x, stated_dtype(layer) or ("int64" if x.dtype in ("bool", "int32") else None))
    return as_stored(layer, graph, graph.add(Reduce(function, _axes(layer, graph), layer.flag("keepdim")), x))


@lowers("norm")
def norm(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("epsilon")  # only its gradient uses it
    axis = layer.integer("axis")
    axes = None if layer.flag("asvector") else (axis,)
    return as_stored(
        layer, graph, reductions.norm(graph, layer.input(0), layer.real("porder"), axes, layer.flag("keepdim"))
    )


@lowers("arg_reduce")
def arg_reduce(layer: Layer, graph: Builder) -> Slot:
    axis = integer(layer, graph, "axis")
    along = None if layer.flag("flatten") else axis
    found = reductions.arg_reduce(graph, layer.input(0), layer.kind == "argmax", along, layer.flag("keepdims"))
    return as_stored(layer, graph, cast(graph, found, stated_dtype(layer)))


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not layer.flag("sorted", True):
        graph.inexact("the order of its results is not defined")
    count, axis, largest = size(layer, graph, "k"), layer.integer("axis", -1), layer.flag("largest", True)
    return reductions.top_k(graph, layer.input(0), count, axis, largest)


@lowers("sort")
def sort(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis = layer.input(0), layer.integer("axis")
    layer.ignore("stable")
    length = size_along(x.known_shape, axis)
    count = length_of(graph, x, axis) if length is None else length
    return reductions.top_k(graph, x, count, axis, layer.flag("descending"))


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(0), integer(layer, graph, "axis")
    if layer.flag("flatten") or x.shape == ():
        x, axis = movement.flatten(graph, x, 0, -1), 0
    return graph.add(CumSum(axis, layer.flag("exclusive"), layer.flag("reverse")), x)
