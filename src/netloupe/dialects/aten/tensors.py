"""PyTorch's operators that make a tensor from sizes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.arithmetic import Operand, as_tensor, result_type
from netloupe.model import Dim
from netloupe.model.dtypes import is_integer
from netloupe.ops import Builder, Expand, Range, ShapeOf, Slot
from netloupe.ops.compose import cast, select
from netloupe.ops.shapes import size_along


def size(graph: Builder, x: Slot, dim: int | None) -> Slot:
    """The length of one axis, or of all."""
    if dim is None:
        return graph.add(ShapeOf(), x)
    length = size_along(x.shape, dim)
    return select(graph, graph.add(ShapeOf(), x), 0, dim) if length is None else graph.scalar(length, "int64")


def full(graph: Builder, shape: Sequence[Dim], value: Operand, dtype: str | None) -> Slot:
    return graph.add(Expand(tuple(shape)), as_tensor(graph, value, dtype))


def arange(graph: Builder, start: Operand, end: Operand, step: Operand, dtype: str | None) -> Slot:
    own = result_type(start, end, step)
    own = "int64" if is_integer(own) else own
    return cast(
        graph, graph.add(Range(), *(as_tensor(graph, bound, own) for bound in (start, end, step))), dtype or own
    )
