"""PyTorch's operators that make a tensor from sizes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.arithmetic import Operand, as_tensor, result_type
from netloupe.dialects.aten.sizes import (
    Size,
    any_computed,
    as_dims,
    as_scalar,
    as_vector,
    count_up_to,
    length_of,
    with_operands,
)
from netloupe.model.dtypes import is_float, is_integer
from netloupe.ops import Builder, Expand, Range, ShapeOf, Slot
from netloupe.ops.compose import cast


def size(graph: Builder, x: Slot, dim: int | None) -> Slot:
    """The length of one axis or, without `dim`, the whole shape."""
    return graph.add(ShapeOf(), x) if dim is None else length_of(graph, x, dim)


def full(graph: Builder, shape: Sequence[Size], value: Operand, dtype: str | None) -> Slot:
    op, element = Expand(as_dims(shape)), as_tensor(graph, value, dtype)
    return (
        with_operands(graph, op, element, as_vector(graph, shape))[0] if any_computed(shape) else graph.add(op, element)
    )


def arange(graph: Builder, start: Operand, end: Operand, step: Operand, dtype: str | None) -> Slot:
    """`torch.arange`, which counts the steps in float64. In float32, there would be four from 0 to 0.3 by 0.1."""
    own = result_type(start, end, step)
    is_whole = all(isinstance(bound, int | float) and bound % 1 == 0 for bound in (start, step))
    if is_float(own) and is_integer(dtype) and not is_whole:
        graph.inexact("it counts whole numbers in steps that may be fractions")
    counted = "float64" if is_float(own) else own and "int64"
    numbers = graph.add(Range(), *(as_tensor(graph, bound, counted) for bound in (start, end, step)))
    return cast(graph, numbers, dtype or ("float32" if is_float(own) else None))


def linspace(graph: Builder, start: Operand, end: Operand, steps: Size, dtype: str | None) -> Slot:
    if not is_float(dtype):
        graph.inexact("how it rounds to whole numbers is not known")
    first, last = as_tensor(graph, start, "float64"), as_tensor(graph, end, "float64")
    gaps = graph.binary("max", graph.binary("sub", as_scalar(graph, steps), 1), 1)
    shares = graph.binary("div", cast(graph, count_up_to(graph, steps), "float64"), cast(graph, gaps, "float64"))
    return cast(graph, graph.binary("add", graph.binary("mul", shares, graph.binary("sub", last, first)), first), dtype)
