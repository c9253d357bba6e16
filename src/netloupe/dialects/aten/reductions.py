"""PyTorch's reductions. `dims` of `None` stands for all axes."""

from __future__ import annotations

from netloupe.dialects.aten.arithmetic import floating
from netloupe.dialects.aten.movement import flatten
from netloupe.model.dtypes import is_integer
from netloupe.ops import ArgReduce, Builder, CumSum, Reduce, Slot
from netloupe.ops.compose import cast, p_norm, reshape
from netloupe.ops.dims import product
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import axis_indices

Dims = tuple[int, ...] | None


def _widened(graph: Builder, x: Slot) -> Slot:
    """Sums and products of booleans and integers are taken in int64."""
    return cast(graph, x, "int64") if x.dtype == "bool" or is_integer(x.dtype) else x


def reduce(graph: Builder, function: ReduceFunction, x: Slot, dims: Dims, keepdim: bool) -> Slot:
    if function in ("sum", "prod"):
        x = _widened(graph, x)
    elif function not in ("max", "min"):
        x = cast(graph, x, floating(x.dtype))
    return graph.add(Reduce(function, None if x.shape == () else dims, keepdim), x)


def arg_reduce(graph: Builder, x: Slot, largest: bool, dim: int | None, keepdim: bool) -> Slot:
    """`argmax` or `argmin`."""
    if dim is not None:
        return graph.add(ArgReduce("max" if largest else "min", dim, keepdim), x)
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
    count = product(shape if dims is None else (shape[axis] for axis in axis_indices(dims, len(shape))))
    if isinstance(count, int):
        return graph.binary("div", squares, max(count - correction, 0))
    return graph.binary("div", squares, graph.binary("sub", graph.scalar(count, x.dtype), correction))


def cumsum(graph: Builder, x: Slot, dim: int) -> Slot:
    return graph.add(CumSum(dim), _widened(graph, x))
