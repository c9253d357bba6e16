"""Short runs of operations that the lowerings of several formats need."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from netloupe.model import Dim, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.ops.builder import Builder
from netloupe.ops.dims import difference, per_group, product, quotient
from netloupe.ops.errors import ShapeError, UnknownShapeError
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import END, Concat, Gather, Slice, Span, Split
from netloupe.ops.pointwise import Cast
from netloupe.ops.products import Attention
from netloupe.ops.reshaping import Flatten, Reshape, Squeeze, Transpose, Unsqueeze
from netloupe.ops.shapes import axis_index, equal_shapes, size_along

_MAX_ASPECT_RATIOS = 100


def reshape(graph: Builder, x: Slot, shape: Sequence[Dim]) -> Slot:
    """Adds nothing if `x` has that shape."""
    return x if x.shape == tuple(shape) and None not in shape else graph.add(Reshape(tuple(shape)), x)


def cast(graph: Builder, x: Slot, dtype: str | None) -> Slot:
    """Adds nothing if `x` has that type, or if none is given."""
    return x if dtype is None or dtype == x.dtype else graph.add(Cast(dtype), x)


def swap_axes(graph: Builder, x: Slot, first: int, second: int) -> Slot:
    order = list(range(x.rank))
    first, second = axis_index(first, x.rank), axis_index(second, x.rank)
    order[first], order[second] = second, first
    return graph.add(Transpose(tuple(order)), x)


def align(graph: Builder, operand: Slot, rank: int, axis: int) -> Slot:
    """An operand whose first axis is to meet `axis` of a value of this rank when the two are broadcast."""
    trailing = rank - axis_index(axis, rank) - operand.rank
    if trailing < 0:
        raise ShapeError(f"can't line up {format_shape(operand.shape)} with axis {axis} of {rank}")
    if not trailing or element_count(operand.shape) == 1:
        return operand
    return graph.add(Unsqueeze(tuple(range(operand.rank, operand.rank + trailing))), operand)


def stack(graph: Builder, parts: Sequence[Slot], axis: int) -> Slot:
    equal_shapes(part.shape for part in parts)
    return graph.add(Concat(axis), *(graph.add(Unsqueeze((axis,)), part) for part in parts))


def unstack(graph: Builder, x: Slot, axis: int, count: int) -> list[Slot]:
    """`count` is the number of the layer's outputs."""
    return [graph.add(Squeeze((axis,)), part) for part in graph.add_all(Split(axis, (1,) * count), x)]


def split_evenly(graph: Builder, x: Slot, axis: int, count: int) -> tuple[Slot, ...]:
    size = size_along(x.shape, axis)
    if count < 1 or (isinstance(size, int) and size % count):
        raise ShapeError(f"can't cut axis {axis} of {format_shape(x.shape)} into {count} equal parts")
    return graph.add_all(Split(axis, (quotient(size, count),) * count), x)


def split_at(graph: Builder, x: Slot, axis: int, cuts: Sequence[Dim]) -> tuple[Slot, ...]:
    """One more part than there are positions to cut at."""
    sizes = tuple(difference(end, start) for start, end in pairwise([0, *cuts, size_along(x.shape, axis)]))
    return graph.add_all(Split(axis, sizes), x)


def select(graph: Builder, x: Slot, axis: int, index: int) -> Slot:
    """`x[index]` along an axis, which goes."""
    size = size_along(x.shape, axis)
    if isinstance(size, int) and not -size <= index < size:
        raise ShapeError(f"index {index} is outside axis {axis} of {format_shape(x.shape)}")
    return graph.add(Gather(axis), x, graph.scalar(index, "int64"))


def flip(graph: Builder, x: Slot, axes: Sequence[int]) -> Slot:
    return graph.add(Slice(tuple(Span(axis, -1, -END, -1) for axis in axes)), x)


def reorder_gates(graph: Builder, weight: Slot, axis: int, stored: str, wanted: str) -> Slot:
    """A recurrent layer's weight, whose `axis` has a run for each gate: `reorder_gates(…, "ifoc", "iofc")`."""
    gates = split_evenly(graph, weight, axis, len(stored))
    return graph.add(Concat(axis), *(gates[stored.index(letter)] for letter in wanted))


def attend(graph: Builder, op: Attention, heads: int, query: Slot, key: Slot, value: Slot, mask: Slot | None) -> Slot:
    """Attention on values of … × steps × features, whose features are those of each head in turn."""

    def by_head(x: Slot) -> Slot:
        width = per_group(size_along(x.known_shape, -1), heads, "features")
        return swap_axes(graph, graph.add(Reshape((*[0] * (x.rank - 1), heads, width), copies_zeros=True), x), -3, -2)

    attended = graph.add(op, by_head(query), by_head(key), by_head(value), mask)
    return graph.add(Flatten(-2, -1), swap_axes(graph, attended, -3, -2))


def distinct_ratios(ratios: Sequence[float], flip: bool) -> list[float]:
    """The aspect ratios of SSD's default boxes, in their order. The first is 1."""
    if len(ratios) > _MAX_ASPECT_RATIOS:
        raise UnknownShapeError(f"it has {len(ratios):,} aspect ratios")
    if 0 in ratios:
        raise ShapeError("has an aspect ratio of 0", "invalid-attribute")
    distinct = [1.0]
    for ratio in ratios:
        if all(abs(ratio - seen) >= 1e-6 for seen in distinct):
            distinct += [ratio, 1 / ratio] if flip else [ratio]
    return distinct


def prior_box_shape(sizes: Sequence[Dim], min_sizes: int, max_sizes: int, ratios: Sequence[float], flip: bool) -> Shape:
    """Of SSD's default boxes and their variances, for a feature map of these sizes."""
    if not min_sizes:
        raise ShapeError("needs a minimum size for its boxes", "invalid-attribute")
    return 1, 2, product((*sizes, len(distinct_ratios(ratios, flip)) * min_sizes + max_sizes, 4))
