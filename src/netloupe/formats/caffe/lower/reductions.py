"""Reduction and ArgMax."""

from __future__ import annotations

from netloupe.formats.caffe.lower.settings import real, width
from netloupe.model import Dim
from netloupe.ops import ArgReduce, Builder, Concat, Layer, Reduce, Reshape, Slot, TopK, Unsqueeze
from netloupe.ops.compose import cast, flip, scaled
from netloupe.ops.dims import difference, product
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import axis_index, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_OPERATIONS: dict[str, ReduceFunction] = {"SUM": "sum", "ASUM": "l1", "SUMSQ": "sum_square", "MEAN": "mean"}


@lowers("reduction")
def reduction(layer: Layer, graph: Builder) -> Slot:
    """Reduce over `axis` and all later axes."""
    x, first = layer.input(), layer.integer("axis", 0)
    if x.shape is None and first:
        return graph.unknown(x)
    axes = None if x.shape is None else tuple(range(axis_index(first, x.rank), x.rank))
    y = graph.add(Reduce(layer.choice("operation", _OPERATIONS, "sum"), axes), x)
    return scaled(graph, y, real(layer, graph, "coeff", 1))


@lowers("argmax")
def argmax(layer: Layer, graph: Builder) -> Slot:
    """ArgMax. With `axis` it gives indices or values. Without one it searches each sample, and can give both."""
    x, count, gives_values = layer.input(), width(layer, graph, "top_k"), layer.flag("out_max_val")
    if x.shape is None:
        return graph.unknown(x)
    if layer.states("axis"):
        axis = axis_index(layer.integer("axis"), x.rank)
        return graph.add(TopK(count, axis), x) if gives_values else _best_indices(graph, x, axis, count)
    rows = graph.add(Reshape((size_along(x.shape, 0), 1, product(x.shape[1:]))), x)
    y = _best_indices(graph, rows, 2, count)
    if gives_values:
        y = graph.add(Concat(1), y, graph.add(TopK(count, 2), rows))
    return graph.add(Unsqueeze(tuple(range(3, x.rank))), y) if x.rank > 3 else y


def _best_indices(graph: Builder, x: Slot, axis: int, count: Dim) -> Slot:
    """The top indices, in the input's type. In a tie Caffe prefers the last index, and ONNX's TopK the first."""
    if count == 1:
        return cast(graph, graph.add(ArgReduce("max", axis, keeps_axis=True, takes_last=True), x), x.dtype)
    from_end = graph.add_all(TopK(count, axis), flip(graph, x, [axis]))[1]
    last = graph.scalar(difference(size_along(x.shape, axis), 1), "int64")
    return cast(graph, graph.binary("sub", last, from_end), x.dtype)
