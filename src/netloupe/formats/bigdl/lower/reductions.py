"""Layers that reduce or select from all elements along an axis. Most keep the only axis of a vector."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.bigdl.lower.settings import axis_of, scalar_if_single, stated_axis
from netloupe.formats.bigdl.lower.tf_movement import constant_integers, single_integer
from netloupe.ops import ArgReduce, Builder, Identity, Layer, Reduce, Reshape, ShapeError, Slot, TopK
from netloupe.ops.compose import cast
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_BY_KIND: dict[str, ReduceFunction] = {
    "reduce_mean": "mean",
    "reduce_max": "max",
    "reduce_min": "min",
    "reduce_any": "max",
    "reduce_all": "min",
}


@lowers("sum")
def total(layer: Layer, graph: Builder) -> Slot:
    x, squeezes = layer.input(), layer.flag("squeeze")
    dimension = layer.integer("dimension")
    # Unlike the other layers, it skips the batch for a negative dimension too.
    axis = axis_of(x.rank + dimension + 1 if dimension < 0 else dimension, x.rank, layer.integer("nInputDims", 0))
    function = "mean" if layer.flag("sizeAverage") else _BY_KIND.get(layer.kind, "sum")
    y = graph.add(Reduce(function, (axis,), keeps_axes=not squeezes), x)
    return scalar_if_single(graph, y) if squeezes else y


@lowers("extreme")
def extreme(layer: Layer, graph: Builder) -> Slot:
    """Max and Min. Analytics Zoo's may give the index, counted from 1, instead of the value."""
    x = layer.input()
    axis = stated_axis(layer, x.rank)
    if layer.flag("returnValue", True):
        return graph.add(Reduce(_BY_KIND.get(layer.kind, "max"), (axis,), keeps_axes=x.rank == 1), x)
    return cast(graph, graph.binary("add", graph.add(ArgReduce("max", axis, x.rank == 1), x), 1), x.dtype)


@lowers("tf_reduce")
def tf_reduce(layer: Layer, graph: Builder) -> Slot:
    x, first = layer.input(), 0 if layer.flag("startFromZero") else 1
    axes = tuple(axis - first if axis >= 0 else axis for axis in constant_integers(layer, graph, 1))
    keeps_axes = layer.flag("keepDims") | layer.flag("keepDim")
    if layer.kind in ("reduce_all", "reduce_any"):  # these keep an axis of size 1
        x, axes = cast(graph, x, "bool"), tuple(axis for axis in axes if size_along(x.shape, axis) != 1)
    if not axes:
        return graph.add(Identity(), x)
    keeps_axes |= layer.kind == "reduce_max" and x.rank == 1
    y = graph.add(Reduce(_BY_KIND.get(layer.kind, "sum"), axes, keeps_axes), x)
    return scalar_if_single(graph, y) if layer.kind == "reduce_sum" and not keeps_axes else y


@lowers("tf_prod")
def tf_prod(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(Reduce("prod", (axis_of(layer.integer("axis"), x.rank),), layer.flag("keepDim") or x.rank == 1), x)


@lowers("tf_argmax")
def tf_argmax(layer: Layer, graph: Builder) -> Slot:
    """ArgMax. Its axis counts from 0, but its result counts from 1."""
    x = layer.input()
    indices = graph.add(ArgReduce("max", single_integer(layer, graph, 1), len(x.shape or ()) == 1), x)
    return cast(graph, graph.binary("add", indices, 1), "int32")


@lowers("tf_top_k")
def tf_top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, start = layer.input(), layer.integer("startIndex", 1)
    axis = -1 if x.shape is None else axis_of(layer.integer("dim"), x.rank)
    if not layer.flag("sorted", True):
        graph.inexact("the order of its results is not defined")
    count, size = layer.count("k"), size_along(x.shape, axis)
    if isinstance(size, int) and count > size:
        raise ShapeError(f"can't take the top {count} of an axis of {size}", details={"value": count, "size": size})
    values, indices = graph.add_all(TopK(count, axis, largest=not layer.flag("increase")), x)
    return values, cast(graph, graph.binary("add", indices, start) if start else indices, "int32")


@lowers("tf_l2_loss")
def tf_l2_loss(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Reshape((1,)), graph.binary("mul", graph.add(Reduce("sum_square", None), layer.input()), 0.5))
