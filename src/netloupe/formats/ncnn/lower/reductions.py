"""Layers that reduce, or work along, whole axes."""

from __future__ import annotations

from typing import Any

from netloupe import ops
from netloupe.formats.ncnn.blobs import size_of
from netloupe.formats.ncnn.lower.operands import float_input, seen_as
from netloupe.model import Details, Fact
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.compose import at_least_vector, moments, scaled
from netloupe.ops.dims import product
from netloupe.ops.reductions import ReduceFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: dict[Any, ReduceFunction] = dict(
    enumerate(("sum", "l1", "sum_square", "mean", "max", "min", "prod", "l1", "l2", "log_sum", "log_sum_exp"))
)
_AXES_BY_CODE = {0: (0, 1, 2), 1: (1, 2), 2: (2,), -1: (0, 1), -2: (0,)}
"""What Reduction's parameter 1 meant until October 2019: the axes of [c, h, w] that are reduced."""


@lowers("reduction")
def reduction(layer: Layer, graph: Builder) -> Slot:
    x, function = float_input(layer, graph), layer.choice("operation", _FUNCTIONS, "sum")
    reduces_all, keeps, is_fixed = layer.integer("reduce_all", 0), layer.flag("keepdims"), layer.flag("fixbug0")
    axes: tuple[int, ...] | None = layer.integers("axes")
    if axes and not is_fixed:
        graph.inexact("its axes count a batch, as before December 2021, and today's runtime refuses it")
        axes = tuple(axis - 1 if axis > 0 else axis for axis in axes)
    if layer.states("dim") or reduces_all not in (0, 1):
        code = layer.integer("dim", reduces_all)
        if code not in _AXES_BY_CODE:
            details: Details = {"attribute": "dim", "value": code}
            raise ShapeError(f"its dim is {code}, which stands for no axes", "invalid-attribute", details=details)
        graph.inexact("it names its axes by a code, which runtimes before and since October 2019 take differently")
        x, axes, keeps = seen_as(graph, x, 3), _AXES_BY_CODE[code], False
    elif reduces_all or len(x.shape or ()) == 1:
        axes = None
    elif not axes:
        raise UnknownShapeError("it names no axes, which runtimes before and since October 2019 take differently")
    reduced = graph.add(ops.Reduce(function, axes, keeps), x)
    return at_least_vector(graph, scaled(graph, reduced, layer.real("coeff", 1)))


@lowers("along_axis")
def along_axis(layer: Layer, graph: Builder) -> Slot:
    x, axis, is_fixed = float_input(layer, graph), layer.integer("axis"), layer.flag("fixbug0")
    if layer.kind == "softmax" and axis and not is_fixed:
        graph.inexact("it is from before March 2019, when the runtime computed it wrongly along this axis")
    if len(x.shape or ()) == 1:  # the runtime then does not look at the parameter
        axis = 0
    return graph.add(ops.CumSum(axis) if layer.kind == "cumulative_sum" else ops.Softmax(axis), x)


@lowers("statistics_pooling")
def statistics_pooling(layer: Layer, graph: Builder) -> Slot:
    x, has_deviation = float_input(layer, graph), layer.flag("include_stddev")
    if x.shape is None:
        return graph.unknown(x, (product((size_of(x.shape, "c"), 1 + has_deviation)),))
    x = seen_as(graph, x, max(x.rank, 3))
    axes = tuple(range(1, x.rank))
    if not has_deviation:
        return graph.add(ops.Flatten(), graph.add(ops.Reduce("mean", axes, keeps_axes=True), x))
    mean, variance = moments(graph, x, axes, keeps_axes=True)
    return graph.add(ops.Flatten(), graph.add(ops.Concat(0), mean, graph.add(ops.Unary("sqrt"), variance)))


@lowers("argmax")
def argmax(layer: Layer, graph: Builder) -> Slot:
    x, shape = layer.input(), (2 if layer.flag("out_max_val") else 1, layer.integer("topk"))
    why = "default builds of the runtime leave it out, and its source also searches the gaps between channels"
    return graph.opaque(why, [x], Fact(shape, x.dtype))[0]
