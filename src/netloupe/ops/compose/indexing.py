"""Writing, masking and sampling elements by their positions."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim
from netloupe.model.dtypes import is_float
from netloupe.ops.builder import Builder
from netloupe.ops.compose.constants import positions, real_size
from netloupe.ops.compose.movement import align, scatter, stack
from netloupe.ops.compose.pointwise import cast
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import Gather, GatherElements
from netloupe.ops.pointwise import Unary, Where
from netloupe.ops.reshaping import Expand, Flatten, Transpose, Unsqueeze
from netloupe.ops.shapes import axis_index, size_along, with_rank


def scatter_with(graph: Builder, x: Slot, indices: Slot, updates: Slot, mode: str, axis: int | None = None) -> Slot:
    """`scatter` with a `mode` of "update", "add", "sub", "mul", "div", "max" or "min"."""
    dtype = x.dtype
    if mode != "update" and dtype == "float16":  # ONNX Runtime has no scatter reductions for float16
        x, updates = (cast(graph, each, "float32") for each in (x, updates))
    if mode == "sub":
        updates, mode = graph.add(Unary("neg"), updates), "add"
    elif mode == "div":
        if not is_float(dtype):
            graph.inexact("it divides whole numbers in an order that is not defined")
        updates, mode = graph.add(Unary("reciprocal"), updates), "mul"
    written = scatter(graph, x, indices, updates, axis=axis, reduction="" if mode == "update" else mode)
    return cast(graph, written, dtype)


def scatter_slices(graph: Builder, x: Slot, indices: Slot, updates: Slot, axis: int, mode: str = "update") -> Slot:
    """`x` with updates written where `Gather` along `axis` would read. `mode` is as for `scatter_with`."""

    def to_front(value: Slot, first: int, count: int) -> Slot:
        order = (*range(first, first + count), *range(first), *range(first + count, value.rank))
        return graph.add(Transpose(order), value) if first and count else value

    axis, coordinates = axis_index(axis, x.rank), graph.add(Unsqueeze((-1,)), indices)
    written = scatter_with(graph, to_front(x, axis, 1), coordinates, to_front(updates, axis, indices.rank), mode)
    return to_front(written, 1, axis)


def band(graph: Builder, x: Slot, low: int | None, high: int | None) -> Slot:
    """Zero the matrix elements whose column minus row is outside `low` to `high`. `None` means no bound."""
    rows, columns = (positions(graph, size) for size in with_rank(x.known_shape[-2:], 2))
    offsets, zero = graph.binary("sub", columns, graph.add(Unsqueeze((1,)), rows)), graph.scalar(0, x.dtype)
    if low is not None:
        x = graph.add(Where(), graph.binary("greater_equal", offsets, low), x, zero)
    return x if high is None else graph.add(Where(), graph.binary("less_equal", offsets, high), x, zero)


def reverse_sequences(graph: Builder, x: Slot, lengths: Slot, axis: int, batch_axis: int) -> Slot:
    """Reverses the start of `axis` in each sample, up to that sample's length."""
    steps = align(graph, positions(graph, size_along(x.shape, axis)), x.rank, axis)
    last = align(graph, graph.binary("sub", cast(graph, lengths, "int64"), 1), x.rank, batch_axis)
    sources = graph.add(Where(), graph.binary("less_equal", steps, last), graph.binary("sub", last, steps), steps)
    return graph.add(GatherElements(axis), x, graph.add(Expand(x.known_shape), sources))


def interleave(graph: Builder, parts: Sequence[Slot], axis: int) -> Slot:
    """Joins parts of one shape along an axis, taking an element of each in turn."""
    axis = axis_index(axis, parts[0].rank)
    return graph.add(Flatten(axis, axis + 1), stack(graph, parts, axis + 1))


def sample_cells(graph: Builder, x: Slot, axis: int, count: Dim) -> Slot:
    """Interpolates linearly at the centres of `count` equal cells between the first pixel and the last."""
    last = graph.binary("sub", real_size(graph, size_along(x.shape, axis)), 1)
    spacing = graph.binary("div", graph.binary("max", last, 1), real_size(graph, count))
    middles = graph.binary("mul", graph.binary("add", positions(graph, count, "float32"), 0.5), spacing)
    places = graph.binary("min", middles, last)
    below, above = graph.add(Unary("floor"), places), graph.add(Unary("ceil"), places)
    low, high = (graph.add(Gather(axis), x, cast(graph, each, "int64")) for each in (below, above))
    share = align(graph, cast(graph, graph.binary("sub", places, below), x.dtype), x.rank, axis)
    return graph.binary("add", low, graph.binary("mul", graph.binary("sub", high, low), share))
