"""PyTorch's reductions. `dims` of `None` stands for all axes."""

from __future__ import annotations

from netloupe.dialects.aten.arithmetic import floating
from netloupe.dialects.aten.movement import flatten
from netloupe.dialects.aten.sizes import Size, as_vector, with_operands
from netloupe.model.dtypes import is_integer
from netloupe.ops import (
    END,
    ArgReduce,
    Builder,
    Concat,
    CumSum,
    Reduce,
    Reshape,
    Slice,
    Slot,
    Span,
    TopK,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, filled, p_norm, reshape, scatter, select
from netloupe.ops.dims import product
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import axis_indices

Dims = tuple[int, ...] | None


def _widened(graph: Builder, x: Slot) -> Slot:
    """Cast booleans and integers to int64, in which PyTorch takes their sums and products."""
    return cast(graph, x, "int64") if x.dtype == "bool" or is_integer(x.dtype) else x


def _ordered(graph: Builder, x: Slot) -> Slot:
    """Cast booleans to integers, since ONNX can't compare booleans by order."""
    return cast(graph, x, "int32") if x.dtype == "bool" else x


def reduce(graph: Builder, function: ReduceFunction, x: Slot, dims: Dims, keepdim: bool) -> Slot:
    if function in ("sum", "prod"):
        x = _widened(graph, x)
    elif function not in ("max", "min"):
        x = cast(graph, x, floating(x.dtype))
    return graph.add(Reduce(function, None if x.shape == () else dims, keepdim), x)


def arg_reduce(graph: Builder, x: Slot, largest: bool, dim: int | None, keepdim: bool) -> Slot:
    """`argmax` or `argmin`."""
    if dim is not None and x.shape != ():
        return graph.add(ArgReduce("max" if largest else "min", dim, keepdim), _ordered(graph, x))
    found = arg_reduce(graph, flatten(graph, x, 0, -1), largest, 0, keepdim=False)
    return reshape(graph, found, (1,) * x.rank) if keepdim else found


def norm(graph: Builder, x: Slot, p: float, dims: Dims, keepdim: bool) -> Slot:
    if p == 0:
        return reduce(graph, "sum", cast(graph, graph.binary("not_equal", x, 0), x.dtype), dims, keepdim)
    return p_norm(graph, cast(graph, x, floating(x.dtype)), p, None if x.shape == () else dims, keepdim)


def var(graph: Builder, x: Slot, dims: Dims, correction: float, keepdim: bool) -> Slot:
    deviations = graph.binary("sub", x, reduce(graph, "mean", x, dims, keepdim=True))
    squares = reduce(graph, "sum_square", deviations, dims, keepdim)
    shape = x.known_shape
    count = product(shape if dims is None or not shape else (shape[axis] for axis in axis_indices(dims, len(shape))))
    if isinstance(count, int):
        return graph.binary("div", squares, max(count - correction, 0))
    freedom = graph.binary("sub", graph.scalar(count, x.dtype), correction)
    return graph.binary("div", squares, graph.binary("max", freedom, 0) if correction > 1 else freedom)


def cumsum(graph: Builder, x: Slot, dim: int) -> Slot:
    return _widened(graph, x) if x.shape == () else graph.add(CumSum(dim), _widened(graph, x))


def cumprod(graph: Builder, x: Slot, dim: int, length: int) -> Slot:
    """A cumulative product in log2(length) rounds, each of which doubles the number of factors in an element."""
    for shift in (2**power for power in range(max(length - 1, 0).bit_length())):
        head, tail, earlier = (
            graph.add(Slice((Span(dim, *ends),)), x) for ends in ((0, shift), (shift, END), (0, length - shift))
        )
        x = graph.add(Concat(dim), head, graph.binary("mul", tail, earlier))
    return x


def histogram(graph: Builder, x: Slot, bins: int, low: float, high: float) -> Slot:
    """Count the elements in each bin. Those outside the range are left out, and the last bin includes its end."""
    flat = cast(graph, graph.add(Reshape((-1,)), x), "float64" if x.dtype == "float64" else "float32")
    is_inside = graph.binary("and", graph.binary("greater_equal", flat, low), graph.binary("less_equal", flat, high))
    above = graph.add(Where(), is_inside, graph.binary("sub", flat, low), graph.scalar(0, flat.dtype))
    places = graph.binary("min", graph.binary("div", graph.binary("mul", above, bins), high - low), bins - 1)
    zeros, counted = filled(graph, [bins], 0, "int64"), cast(graph, is_inside, "int64")
    return cast(graph, scatter(graph, zeros, places, counted, axis=0, reduction="add"), x.dtype)


def top_k(graph: Builder, x: Slot, k: Size, dim: int, largest: bool) -> list[Slot]:
    """The top k values and their indices. Equal values keep their order."""
    if x.shape == ():
        return [x, graph.scalar(0, "int64")]
    if k == 0:  # ONNX needs a k of at least 1
        none = graph.add(Slice((Span(dim, 0, 0),)), x)
        return [none, cast(graph, none, "int64")]
    keys = _ordered(graph, x)
    if isinstance(k, Slot):
        op, count = TopK(None, dim, largest), as_vector(graph, [k])
        values, indices = with_operands(graph, op, keys, count, axis=dim, largest=int(largest))
    else:
        values, indices = graph.add_all(TopK(k, dim, largest), keys)
    return [cast(graph, values, x.dtype), indices]


def kth_value(graph: Builder, x: Slot, k: Size, dim: int, keepdim: bool) -> list[Slot]:
    """The k-th smallest value, counted from 1, and its index."""
    smallest = top_k(graph, x, k, dim, largest=False)
    if x.shape == ():
        return smallest
    last = [select(graph, each, dim, -1) for each in smallest]
    return [graph.add(Unsqueeze((dim,)), each) for each in last] if keepdim else last


def difference(graph: Builder, x: Slot, dim: int) -> Slot:
    """Each element minus the one before it."""
    later, earlier = (graph.add(Slice((span,)), x) for span in (Span(dim, 1, END), Span(dim, 0, -1)))
    return graph.binary("xor" if x.dtype == "bool" else "sub", later, earlier)


def search_sorted(graph: Builder, boundaries: Slot, values: Slot, right: bool) -> Slot:
    """For each value, how many boundaries along the last axis are below it or, with `right`, at most equal to it."""
    boundaries = graph.add(Unsqueeze((-2,)), boundaries) if boundaries.rank > 1 else boundaries
    is_beyond = graph.binary("less" if right else "less_equal", graph.add(Unsqueeze((-1,)), values), boundaries)
    return reduce(graph, "sum", graph.add(Unary("not"), is_beyond), (-1,), keepdim=False)
