"""Reshaping, concatenating, splitting and indexing along axes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from netloupe.model import Details, Dim, format_shape
from netloupe.model.shape import element_count
from netloupe.ops.builder import Builder
from netloupe.ops.compose.pointwise import cast
from netloupe.ops.dims import difference, quotient
from netloupe.ops.errors import ShapeError
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import END, Concat, Gather, Slice, Span, Split
from netloupe.ops.op import OnnxOp, like
from netloupe.ops.reshaping import Reshape, Squeeze, Transpose, Unsqueeze
from netloupe.ops.shapes import axis_index, equal_shapes, size_along


def reshape(graph: Builder, x: Slot, shape: Sequence[Dim]) -> Slot:
    """Reshape `x`. No operation is added if it already has that shape."""
    return x if x.shape == tuple(shape) and None not in shape else graph.add(Reshape(tuple(shape)), x)


def swap_axes(graph: Builder, x: Slot, first: int, second: int) -> Slot:
    order = list(range(x.rank))
    first, second = axis_index(first, x.rank), axis_index(second, x.rank)
    order[first], order[second] = second, first
    return graph.add(Transpose(tuple(order)), x)


def align(graph: Builder, operand: Slot, rank: int, axis: int) -> Slot:
    """Append axes of size 1 to an operand, so that it broadcasts from `axis` onwards against a value of this rank."""
    trailing = rank - axis_index(axis, rank) - operand.rank
    if trailing < 0:
        details: Details = {"shape": operand.shape, "axis": axis, "value": rank}
        raise ShapeError(f"can't line up {format_shape(operand.shape)} with axis {axis} of {rank}", details=details)
    if not trailing or element_count(operand.shape) == 1:
        return operand
    return graph.add(Unsqueeze(tuple(range(operand.rank, operand.rank + trailing))), operand)


def stack(graph: Builder, parts: Sequence[Slot], axis: int) -> Slot:
    equal_shapes(part.shape for part in parts)
    return graph.add(Concat(axis), *(graph.add(Unsqueeze((axis,)), part) for part in parts))


def unstack(graph: Builder, x: Slot, axis: int, count: int) -> list[Slot]:
    """Split `x` into `count` slices along an axis, and remove that axis from each."""
    return [graph.add(Squeeze((axis,)), part) for part in graph.add_all(Split(axis, (1,) * count), x)]


def split_evenly(graph: Builder, x: Slot, axis: int, count: int) -> tuple[Slot, ...]:
    size = size_along(x.shape, axis)
    if count < 1 or (isinstance(size, int) and size % count):
        details: Details = {"axis": axis, "shape": x.shape, "count": count}
        raise ShapeError(f"can't cut axis {axis} of {format_shape(x.shape)} into {count} equal parts", details=details)
    return graph.add_all(Split(axis, (quotient(size, count),) * count), x)


def split_at(graph: Builder, x: Slot, axis: int, cuts: Sequence[Dim]) -> tuple[Slot, ...]:
    """Split `x` along an axis at the positions `cuts`, which gives one more part than there are cuts."""
    sizes = tuple(difference(end, start) for start, end in pairwise([0, *cuts, size_along(x.shape, axis)]))
    return graph.add_all(Split(axis, sizes), x)


def select(graph: Builder, x: Slot, axis: int, index: int) -> Slot:
    """Take `x[index]` along an axis, which removes that axis."""
    size = size_along(x.shape, axis)
    if isinstance(size, int) and not -size <= index < size:
        details: Details = {"value": index, "axis": axis, "shape": x.shape}
        raise ShapeError(f"index {index} is outside axis {axis} of {format_shape(x.shape)}", details=details)
    return graph.add(Gather(axis), x, graph.scalar(index, "int64"))


def flip(graph: Builder, x: Slot, axes: Sequence[int]) -> Slot:
    return graph.add(Slice(tuple(Span(axis, -1, -END, -1) for axis in axes)), x)


def at_least_vector(graph: Builder, x: Slot) -> Slot:
    """Give a scalar the shape (1,), for formats that have no scalars."""
    return graph.add(Unsqueeze((0,)), x) if x.shape == () else x


def scatter(
    graph: Builder, x: Slot, indices: Slot, updates: Slot, *, axis: int | None = None, reduction: str = ""
) -> Slot:
    """`x` with updates written where `GatherElements` along `axis` would read or, without an axis, `GatherND`.

    With a `reduction` of "add", "mul", "max" or "min", the updates are combined with the existing elements.
    """
    attributes: list[tuple[str, object]] = [("reduction", reduction)] if reduction else []
    attributes += [] if axis is None else [("axis", axis)]
    since = 18 if reduction in ("max", "min") else 16 if reduction else 11
    op = OnnxOp("ScatterND" if axis is None else "ScatterElements", (like(x.fact),), tuple(attributes), since)
    return graph.add(op, x, cast(graph, indices, "int64"), updates)
