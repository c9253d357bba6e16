"""PyTorch's matrix products, and its look-up of learned vectors."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Literal

from netloupe.dialects.aten.reductions import search_sorted
from netloupe.dialects.aten.sizes import count_up_to, length_of, with_shape
from netloupe.model import Details, Dim
from netloupe.ops import (
    Builder,
    CumSum,
    Dense,
    Einsum,
    Gather,
    MatMul,
    Reduce,
    ShapeError,
    Slice,
    Slot,
    Span,
    UnknownShapeError,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, divide_unless_zero, filled, positions, scaled, scatter
from netloupe.ops.dims import difference, product, total
from netloupe.ops.shapes import axis_index, axis_indices, with_rank


def linear(graph: Builder, x: Slot, weight: Slot, bias: Slot | None) -> Slot:
    if weight.shape is None or len(weight.shape) == 2:
        return graph.add(Dense(), x, weight, bias)
    result = graph.add(MatMul(transposes_right=True), x, weight)
    return graph.binary("add", result, bias) if bias else result


def add_to_product(graph: Builder, addend: Slot, multiplied: Slot, beta: float, alpha: float) -> Slot:
    """beta × addend + alpha × multiplied, as in `addmm`."""
    result = scaled(graph, multiplied, alpha)
    if beta == 0 or result.shape is None:  # with a beta of 0, even a NaN in the addend is ignored
        return result
    if addend.shape is None:
        return graph.unknown(result, result.shape)
    return graph.binary("add", result, scaled(graph, addend, beta))


def tensordot(graph: Builder, left: Slot, right: Slot, left_dims: Sequence[int], right_dims: Sequence[int]) -> Slot:
    if len(left_dims) != len(right_dims):
        details: Details = {"value": len(left_dims), "expected": len(right_dims), "unit": "axes"}
        message = f"sums over {len(left_dims)} axes of one input, but {len(right_dims)} of the other"
        raise ShapeError(message, "invalid-attribute", details=details)
    letters = _letters(left.rank + right.rank)
    first, second = letters[: left.rank], list(letters[left.rank :])
    for left_dim, right_dim in zip(left_dims, right_dims, strict=True):
        second[axis_index(right_dim, right.rank)] = first[axis_index(left_dim, left.rank)]
    kept = "".join(letter for letter in (*first, *second) if (letter in first) != (letter in second))
    return graph.add(Einsum(f"{first},{''.join(second)}->{kept}"), left, right)


def trilinear(graph: Builder, factors: Sequence[Slot], new_axes: Sequence[Sequence[int]], dims: Sequence[int]) -> Slot:
    """Each of three factors gains its new axes, and their product is summed over `dims`."""
    letters = _letters(factors[0].rank + len(new_axes[0]))

    def without(axes: Sequence[int]) -> str:
        gone = axis_indices(axes, len(letters))
        return "".join(letter for axis, letter in enumerate(letters) if axis not in gone)

    first, second, third, result = map(without, (*new_axes, dims))
    partial = "".join(letter for letter in letters if letter in first + second and letter in third + result)
    pair = graph.add(Einsum(f"{first},{second}->{partial}"), *factors[:2])
    return graph.add(Einsum(f"{partial},{third}->{result}"), pair, factors[2])


def bilinear(graph: Builder, left: Slot, right: Slot, weight: Slot, bias: Slot | None) -> Slot:
    pair = graph.add(Einsum("...i,oij->...oj"), left, weight)
    result = graph.add(Einsum("...oj,...j->...o"), pair, right)
    return graph.binary("add", result, bias) if bias else result


def grouped_product(graph: Builder, x: Slot, matrices: Slot, ends: Slot) -> Slot:
    """Multiply each group of rows, up to its entry in `ends`, by its own matrix. Rows after the last end give zeros."""
    (rows, width), (count, _, columns) = with_rank(x.shape, 2), with_rank(matrices.shape, 3)
    groups = search_sorted(graph, cast(graph, ends, "int64"), count_up_to(graph, length_of(graph, x, 0)), right=True)
    is_own = graph.binary("equal", graph.add(Unsqueeze((1,)), positions(graph, count)), groups)
    by_all = graph.add(MatMul(), x, matrices)
    kept = graph.add(Where(), graph.add(Unsqueeze((2,)), is_own), by_all, graph.scalar(0, x.dtype))
    graph.macs = product((rows, width, columns))
    return with_shape(graph.add(Reduce("sum", (0,)), kept), (rows, columns))


def cross(graph: Builder, left: Slot, right: Slot, dim: int) -> Slot:
    def turned(x: Slot, steps: int) -> Slot:
        return graph.add(Gather(dim), x, graph.constant([(index + steps) % 3 for index in range(3)], "int64"))

    terms = (graph.binary("mul", turned(left, steps), turned(right, -steps)) for steps in (1, -1))
    return graph.binary("sub", *terms)


def _letters(count: int) -> str:
    if count > len(string.ascii_letters):
        raise UnknownShapeError(f"its inputs have {count} axes")
    return string.ascii_letters[:count]


def embedding_bag(
    graph: Builder,
    rows: Slot,
    offsets: Slot,
    function: Literal["sum", "mean", "max"],
    is_padding: Slot | None,
    include_last_offset: bool,
) -> Slot:
    """Combines the rows from each offset up to the next. A bag without rows gives zeros."""
    (length, width), (count,) = with_rank(rows.shape, 2), with_rank(offsets.shape, 1)
    ones = filled(graph, [count], 1, "int64")
    starts = scatter(graph, filled(graph, [total((length, 1))], 0, "int64"), offsets, ones, axis=0, reduction="add")
    bags = graph.binary("sub", graph.add(Slice((Span(0, 0, -1),)), graph.add(CumSum(0), starts)), 1)
    # An extra bag collects the padding and the rows after the last offset.
    count = difference(count, int(include_last_offset))
    bags = graph.add(Where(), is_padding, graph.scalar(count, "int64"), bags) if is_padding else bags

    def combined(values: Slot, columns: Dim, start: float, reduction: str) -> Slot:
        empty = filled(graph, (total((count, 1)), columns), start, rows.dtype)
        full = scatter(graph, empty, graph.add(Unsqueeze((1,)), bags), values, reduction=reduction)
        return graph.add(Slice((Span(0, 0, -1),)), full)

    if function == "sum":
        return combined(rows, width, 0, "add")
    sizes = combined(filled(graph, (length, 1), 1, rows.dtype), 1, 0, "add")
    if function == "mean":
        return divide_unless_zero(graph, combined(rows, width, 0, "add"), sizes)
    largest = combined(rows, width, -math.inf, "max")
    return graph.add(Where(), graph.binary("equal", sizes, 0), graph.scalar(0, rows.dtype), largest)
