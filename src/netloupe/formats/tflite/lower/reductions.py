"""Operators that sum up, or pick from, the elements along some axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.formats.tflite.lower.operands import COMPUTED_SIZES, integers_at, sizes_at
from netloupe.ops import ArgReduce, Builder, CumSum, Identity, Layer, Reduce, Slot, TopK
from netloupe.ops.compose import cast
from netloupe.ops.op import like
from netloupe.ops.reductions import ReduceFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {
    "reduce_mean": "mean",
    "reduce_prod": "prod",
    **dict.fromkeys(("reduce_max", "reduce_any"), "max"),
    **dict.fromkeys(("reduce_min", "reduce_all"), "min"),
}


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    x, keeps_axes = layer.input(0), layer.flag("keep_dims")
    if layer.kind in ("argmax", "argmin"):
        op = ArgReduce("max" if layer.kind == "argmax" else "min", integers_at(layer, 1, 1)[0], keeps_axes)
        return cast(graph, graph.add(op, x), "int32" if layer.text("output_type", "") == "INT32" else None)
    axes = integers_at(layer, 1)
    if not axes or x.shape == ():  # a scalar may be reduced over any axis
        return graph.add(Identity(), x)
    return graph.add(Reduce(_FUNCTIONS.get(layer.kind, "sum"), axes, keeps_axes), x)


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (count,) = sizes_at(layer, 1, 1)
    if count is None:
        graph.inexact(COMPUTED_SIZES)
    return graph.add_all(TopK(count), layer.input(0))


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(0), graph.integers(layer.input(1))
    if not axis:
        return graph.opaque("its axis is not known", [x], like(x.fact))[0]
    return graph.add(CumSum(axis[0], layer.flag("exclusive"), layer.flag("reverse")), x)
