"""Layers that reduce or select from all elements along some axes."""

from __future__ import annotations

from netloupe.formats.acuity.lower.common import NOT_KNOWN, as_stated_type
from netloupe.formats.acuity.lower.parameters import by_axis, count
from netloupe.ops import ArgReduce, Builder, CumSum, Layer, Reduce, Slot, TopK
from netloupe.ops.compose import cast, moments
from netloupe.ops.reductions import REDUCTIONS_BY_KIND, ReduceFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: dict[str, ReduceFunction] = {
    **REDUCTIONS_BY_KIND,
    "reduce_any": "max",
    "moments": "mean",
}


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> list[Slot]:
    x, axes, keeps_axes = layer.input(), by_axis(layer, graph, "axis_list") or None, layer.flag("keep_dims")
    if layer.kind not in _FUNCTIONS:
        graph.inexact(NOT_KNOWN)
    if axes is None:
        graph.inexact("it names no axis, which may stand for all or for none")
    if layer.kind == "moments":
        return list(moments(graph, x, axes, keeps_axes))
    return [graph.add(Reduce(_FUNCTIONS.get(layer.kind, "sum"), axes, keeps_axes), x)] * layer.output_count


@lowers("arg")
def arg(layer: Layer, graph: Builder) -> Slot:
    op = ArgReduce("min" if layer.kind == "argmin" else "max", layer.integer("axis"), layer.flag("keepdims"))
    return as_stated_type(layer, graph, graph.add(op, layer.input()), "output_type")


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> list[Slot]:
    given = layer.optional_input(1)
    wanted = graph.integers(given) if given else None
    k = count(layer, "k") if given is None or layer.states("k") else wanted[0] if wanted else None
    if given and wanted != (k,):
        graph.inexact("its k and its second input may disagree")
    values, indices = graph.add_all(TopK(k, layer.integer("axis")), layer.input())
    return [values, cast(graph, indices, "int32")]


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(CumSum(layer.integer("axis"), layer.flag("exclusive"), layer.flag("reverse")), layer.input())
