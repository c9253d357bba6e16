"""Sums, extremes and sorting along axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.formats.coreml.network.lower.operands import data, real
from netloupe.model import Fact
from netloupe.ops import ArgReduce, Builder, CumSum, Layer, OnnxOp, Reduce, Slot, TopK, Transpose, Unary
from netloupe.ops.compose import at_least_vector
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceMax": "max",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceL1": "l1",
    "ReduceL2": "l2",
    "ReduceSumSquare": "sum_square",
    "ReduceLogSum": "log_sum",
    "ReduceLogSumExp": "log_sum_exp",
}
_MODES: Mapping[str, ReduceFunction] = {
    "SUM": "sum",
    "AVG": "mean",
    "PROD": "prod",
    "SUMSQUARE": "sum_square",
    "L1": "l1",
    "L2": "l2",
    "MAX": "max",
    "MIN": "min",
    "LOGSUM": "sum",
    "ARGMAX": "max",
}
_AXES = {"CHW": (-3, -2, -1), "HW": (-2, -1), "C": (-3,), "H": (-2,), "W": (-1,)}


@lowers(*_FUNCTIONS)
def reduce(layer: Layer, graph: Builder) -> Slot:
    axes = layer.integers("axes")
    op = Reduce(
        _FUNCTIONS[layer.operator.rule], None if layer.flag("reduceAll") else axes or None, layer.flag("keepDims")
    )
    return at_least_vector(graph, graph.add(op, data(layer, graph)))


@lowers("Reduce")
def reduce_image(layer: Layer, graph: Builder) -> Slot:
    x, axes, epsilon = data(layer, graph), layer.choice("axis", _AXES), layer.real("epsilon")
    function = layer.choice("mode", _MODES)
    if layer.text("mode") == "ARGMAX":
        axis = layer.choice("axis", {name: each[0] for name, each in _AXES.items() if len(each) == 1})
        return real(graph, graph.add(ArgReduce("max", axis, keeps_axis=True), x))
    if layer.text("mode") == "LOGSUM":  # the sum of the logarithms, unlike ReduceLogSum
        x = graph.add(Unary("log"), graph.binary("add", x, epsilon))
    return graph.add(Reduce(function, axes, keeps_axes=True), x)


@lowers("ArgMax", "ArgMin")
def arg_reduce(layer: Layer, graph: Builder) -> Slot:
    op = ArgReduce(
        "max" if layer.operator.rule == "ArgMax" else "min", layer.integer("axis"), not layer.flag("removeDim")
    )
    return real(graph, at_least_vector(graph, graph.add(op, data(layer, graph))))


@lowers("TopK")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    stated, given = layer.integer("K"), layer.optional_input(1)
    count = (graph.dims(given) or (None,))[0] if given else stated
    values, places = graph.add_all(TopK(count, layer.integer("axis"), not layer.flag("useBottomK")), data(layer, graph))
    return values, real(graph, places)


@lowers("ArgSort")
def arg_sort(layer: Layer, graph: Builder) -> Slot:
    x, axis = data(layer, graph), layer.integer("axis")
    return real(graph, graph.add_all(TopK(size_along(x.shape, axis), axis, layer.flag("descending")), x)[1])


@lowers("CumSum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    stated, given = layer.integer("axis"), layer.optional_input(1)
    axis = (graph.integers(given) or (0,))[0] if given else stated
    return graph.add(CumSum(axis, layer.flag("excludeFinalSum"), layer.flag("reverse")), data(layer, graph))


@lowers("WhereNonZero")
def non_zero(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    graph.explain("the size depends on the data")
    found = graph.add(OnnxOp("NonZero", (Fact((x.rank, None), "int64"),), since=9), x)
    return real(graph, graph.add(Transpose((1, 0)), found))
