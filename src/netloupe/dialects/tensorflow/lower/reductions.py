"""Operators that reduce or select from the elements along some axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.tensorflow.norms import lrn_op
from netloupe.dialects.tensorflow.operands import index_type, integers_at, sizes_at
from netloupe.ops import ArgReduce, Builder, CumSum, Identity, Layer, Reduce, Slot, Softmax, TopK, Unary
from netloupe.ops.compose import cast, scaled
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import like
from netloupe.ops.reductions import REDUCTIONS_BY_KIND, ReduceFunction
from netloupe.rules import Lowerings

lowers = Lowerings()


_FUNCTIONS: Mapping[str, ReduceFunction] = {**REDUCTIONS_BY_KIND, "reduce_any": "max", "reduce_all": "min"}


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    x, keeps_axes = layer.input(0), layer.flag("keep_dims")
    if layer.kind in ("argmax", "argmin"):
        op = ArgReduce("max" if layer.kind == "argmax" else "min", integers_at(layer, 1, 1)[0], keeps_axes)
        return cast(graph, graph.add(op, x), index_type(layer, "output_type", "int64"))
    axes = integers_at(layer, 1)
    if not axes or x.shape == ():  # a scalar may be reduced over any axis
        return graph.add(Unary("abs") if layer.kind == "reduce_l2" else Identity(), x)
    return graph.add(Reduce(_FUNCTIONS.get(layer.kind, "sum"), axes, keeps_axes), x)


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (count,) = [layer.integer("k")] if layer.defines("k") else sizes_at(layer, 1, 1)
    if not layer.flag("sorted", True):
        graph.inexact("the order of its results is left open")
    if count is None:
        graph.inexact(COMPUTED_SIZES)
    values, indices = graph.add_all(TopK(count), layer.input(0))
    return values, cast(graph, indices, "int32" if layer.op == "TopK" else index_type(layer, "index_type", "int64"))


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(0), graph.integers(layer.input(1))
    if not axis:
        return graph.opaque("its axis is not known", [x], like(x.fact))[0]
    return graph.add(CumSum(axis[0], layer.flag("exclusive"), layer.flag("reverse")), x)


@lowers("along_axis")
def softmax(layer: Layer, graph: Builder) -> Slot:
    x, beta = layer.input(), layer.real("beta", 1.0)
    return graph.add(Softmax(-1, log=layer.kind == "log_softmax"), scaled(graph, x, beta))


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    radius = layer.integer("radius" if layer.defines("radius") else "depth_radius")
    return graph.add(lrn_op(radius, *map(layer.real, ("alpha", "beta", "bias"))), layer.input())
