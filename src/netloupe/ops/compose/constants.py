"""Tensors that follow from sizes alone."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim
from netloupe.ops.builder import Builder
from netloupe.ops.compose.pointwise import cast, scaled
from netloupe.ops.dims import total
from netloupe.ops.lowered import Slot
from netloupe.ops.reshaping import Expand, Range, Unsqueeze


def filled(graph: Builder, shape: Sequence[Dim], value: float, dtype: str | None) -> Slot:
    return graph.add(Expand(tuple(shape)), graph.scalar(value, dtype))


def positions(graph: Builder, count: Dim, dtype: str | None = "int64", *, step: int = 1) -> Slot:
    """`count` numbers: 0, step, 2 × step…"""
    indices = graph.add(Range(), *(graph.scalar(bound, "int64") for bound in (0, count, 1)))
    return cast(graph, scaled(graph, indices, step), dtype)


def real_size(graph: Builder, size: Dim) -> Slot:
    """A size, which may be symbolic, as a float32 scalar."""
    if isinstance(size, int):
        return graph.scalar(size, "float32")
    return cast(graph, graph.scalar(size, "int64"), "float32")


def linspace(graph: Builder, start: Slot, stop: Slot, count: Dim) -> Slot:
    """`count` evenly spaced numbers from `start` to `stop` inclusive, in the type of `start`."""
    gaps = graph.binary("max", cast(graph, real_size(graph, total((count, -1))), start.dtype), 1)
    step = graph.binary("div", graph.binary("sub", stop, start), gaps)
    return graph.binary("add", graph.binary("mul", positions(graph, count, start.dtype), step), start)


def diagonal_mask(graph: Builder, rows: Dim, columns: Dim) -> Slot:
    """A matrix that is true on its diagonal."""
    return graph.binary("equal", graph.add(Unsqueeze((1,)), positions(graph, rows)), positions(graph, columns))


def real_sizes(graph: Builder, sizes: Sequence[Dim]) -> Slot:
    """Sizes, which may be symbolic, as a float32 vector."""
    return cast(graph, graph.constant(sizes, "int64"), "float32")
