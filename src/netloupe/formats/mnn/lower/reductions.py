"""Operators that reduce, or select from, the elements along axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from netloupe.dialects.tensorflow.operands import integers_at, sizes_at
from netloupe.formats.mnn.lower.operands import format_of, from_truth, listed_axes, truth
from netloupe.formats.mnn.schema import NC4HW4
from netloupe.model import Fact, Shape
from netloupe.ops import ArgReduce, Builder, CumSum, Layer, Reduce, Slot, TopK
from netloupe.ops.compose import cast
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import replace_dim, unknown_like, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {
    "SUM": "sum",
    "ASUM": "l1",
    "SUMSQ": "sum_square",
    "MEAN": "mean",
    "MAXIMUM": "max",
    "MINIMUM": "min",
    "PROD": "prod",
    "ANY": "max",
    "ALL": "min",
}
_NO_AXIS = 10000


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    """A reduction, over all axes if none are given. The runtime ignores `coeff`."""
    x, axes, keeps = layer.input(), listed_axes(layer, graph, "dim"), layer.flag("keepDims")
    function = layer.choice("operation", _FUNCTIONS)
    layer.ignore("coeff")
    if axes is None:
        return graph.unknown(x, unknown_like(x.shape) if keeps else None)
    if not axes and layer.input_count > 1:
        return graph.opaque("its list of axes is empty", [x], Fact(x.shape, x.dtype))[0]
    op = Reduce(function, axes or None, keeps)
    if layer.kind in ("reduce_any", "reduce_all"):
        return from_truth(graph, graph.add(op, truth(graph, x)))
    return graph.add(op, x)


@lowers("arg_reduce")
def arg_reduce(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(), layer.integer("axis")
    function: Literal["max", "min"] = "max" if layer.kind == "argmax" else "min"
    if format_of(layer) != NC4HW4:
        layer.ignore("topK", "outMaxVal", "softmaxThreshold")
        return cast(graph, graph.add(ArgReduce(function, axis), x), "int32")
    # As in Caffe, the axis stays, and the positions are real numbers.
    count = layer.integer("topK") * (2 if layer.flag("outMaxVal") else 1)
    shape = _caffe_shape(layer, x.known_shape, axis, count)
    return graph.opaque(
        "MNN writes the positions in a packed tensor as if it were not packed", [x], Fact(shape, "float32")
    )[0]


def _caffe_shape(layer: Layer, shape: Shape, axis: int, count: int) -> Shape:
    if axis == _NO_AXIS:
        return with_rank(shape, 4)[0], 1 + layer.flag("outMaxVal"), layer.integer("topK"), 1
    if axis == 0:  # the last axis that is longer than 1
        axis = next((index for index in range(len(shape) - 1, 1, -1) if shape[index] != 1), 1)
    return replace_dim(shape, axis, count)


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> list[Slot]:
    """TopK, which in MNN always sorts."""
    (count,), axis = sizes_at(layer, 1, 1), integers_at(layer, 2, 1)[0] if layer.input_count > 2 else -1
    layer.ignore("sorted")
    if count is None:
        graph.inexact(COMPUTED_SIZES)
    values, indices = graph.add_all(TopK(count, axis, layer.flag("largest")), layer.input())
    return [values, cast(graph, indices, "int32")]


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    (axis,) = integers_at(layer, 1, 1)
    return graph.add(CumSum(axis, layer.flag("exclusive"), layer.flag("reverse")), layer.input())
