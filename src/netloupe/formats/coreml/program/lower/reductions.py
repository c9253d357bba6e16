"""Operations that sum up, rank or accumulate along axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.formats.coreml.program.lower.operands import DTYPES, sizes
from netloupe.model import Fact
from netloupe.ops import ArgReduce, Builder, CumSum, Layer, OnnxOp, Reduce, Slot, TopK, UnknownShapeError
from netloupe.ops.compose import cast
from netloupe.ops.reductions import REDUCTIONS_BY_KIND, ReduceFunction
from netloupe.ops.shapes import replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_BY_NAME: Mapping[str, ReduceFunction] = {
    "reduce_l1_norm": "l1",
    "reduce_log_sum": "log_sum",
    "reduce_log_sum_exp": "log_sum_exp",
    "reduce_sum_square": "sum_square",
}


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    function = _BY_NAME.get(layer.op) or REDUCTIONS_BY_KIND.get(layer.kind)
    if function is None:
        raise UnknownShapeError("its function is not known")
    axes = layer.integers("axes") if layer.states("axes") else None
    return graph.add(Reduce(function, axes, layer.flag("keep_dims")), layer.input())


@lowers("reduce_arg")
def reduce_arg(layer: Layer, graph: Builder) -> Slot:
    op = ArgReduce("max" if layer.kind == "argmax" else "min", layer.integer("axis"), layer.flag("keep_dims"))
    return cast(graph, graph.add(op, layer.input()), layer.choice("output_dtype", DTYPES))


@lowers("topk")
def topk(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("return_indices")
    if not layer.flag("sort"):
        graph.inexact("the order of its results is not defined")
    x, count, axis, largest = layer.input(), sizes(layer, "k", 1), layer.integer("axis"), not layer.flag("ascending")
    if count.is_known:
        values, indices = graph.add_all(TopK(count.values[0], axis, largest), x)
    else:
        shape = replace_dim(x.known_shape, axis, None)
        op = OnnxOp("TopK", (Fact(shape, x.dtype), Fact(shape, "int64")), (("axis", axis), ("largest", int(largest))))
        values, indices = graph.add_all(op, x, count.vector(graph))
    dtype = layer.choice("output_indices_dtype", DTYPES)
    return [values, cast(graph, indices, dtype)] if layer.output_count > 1 else [values]


@lowers("argsort")
def argsort(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(), layer.integer("axis")
    return cast(graph, graph.add_all(TopK(size_along(x.shape, axis), axis, not layer.flag("ascending")), x)[1], "int32")


@lowers("cumsum")
def cumsum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(CumSum(layer.integer("axis"), layer.flag("exclusive"), layer.flag("reverse")), layer.input())
