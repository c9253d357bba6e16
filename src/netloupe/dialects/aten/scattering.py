"""Overwriting a part of a tensor, as `x[…] = y` does in PyTorch. Each function gives the whole new tensor."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.arithmetic import Operand, as_tensor, masked_fill
from netloupe.dialects.aten.indexing import Pick, from_last_axis, indices_by_axis, is_mask, joint_indices, pick
from netloupe.dialects.aten.movement import flatten, move_axes, with_rank_at_least
from netloupe.dialects.aten.sizes import expand_like
from netloupe.model.dtypes import is_integer
from netloupe.model.shape import element_count
from netloupe.ops import (
    Builder,
    Concat,
    CumSum,
    Expand,
    Gather,
    GatherND,
    Pad,
    Slice,
    Slot,
    Span,
    Unsqueeze,
    Where,
    compose,
)
from netloupe.ops.compose import align, cast, positions, reshape, select
from netloupe.ops.shapes import axis_index, equal_shapes, size_along, with_rank


def copy(graph: Builder, x: Slot, source: Slot) -> Slot:
    """`source`, broadcast to the shape of `x` and cast to its type."""
    source = cast(graph, source, x.dtype)
    if source.shape == x.shape and None not in (x.shape or ()):
        return source
    return expand_like(graph, _with_rank_at_most(graph, source, x.rank), x)


def _with_rank_at_most(graph: Builder, source: Slot, rank: int) -> Slot:
    """Drop leading axes of size 1, since a source may have more of them than its destination."""
    while source.rank > rank:
        source = select(graph, source, 0, 0)
    return source


def spread_places(graph: Builder, places: Slot, source: Slot, dim: int) -> Slot:
    """A vector of indices along `dim`, repeated for each element of `source`."""
    return expand_like(graph, align(graph, places, source.rank, dim), source)


def write_along(graph: Builder, x: Slot, dim: int, places: Slot, source: Slot) -> Slot:
    """Write the slices of `source` along `dim` to the indices `places` of `x`."""
    source = cast(graph, source, x.dtype)
    return compose.scatter(graph, x, spread_places(graph, places, source, dim), source, axis=axis_index(dim, x.rank))


def splice(graph: Builder, x: Slot, dim: int, places: range, source: Slot) -> Slot:
    """Like `write_along`, for a known range of adjacent indices. It concatenates instead of scattering."""
    before = [graph.add(Slice((Span(dim, 0, places.start),)), x)] if places.start else []
    after = [graph.add(Slice((Span(dim, places.stop),)), x)] if places.stop != size_along(x.shape, dim) else []
    return graph.add(Concat(dim), *before, source, *after)


def overwrite(graph: Builder, x: Slot, parts: Sequence[Span | Pick], source: Slot) -> Slot:
    """`x[parts] = source`."""
    wholes = []
    for axis, part in from_last_axis(x, parts):
        if isinstance(part, Pick):
            places = graph.constant([part.position], "int64")
            inner = pick(graph, x, axis, part.position)
        else:
            along_first = Span(0, part.start, part.end, part.step)
            places = graph.add(Slice((along_first,)), positions(graph, size_along(x.shape, axis)))
            inner = graph.add(Slice((Span(axis, part.start, part.end, part.step),)), x)
        wholes.append((x, axis, places, isinstance(part, Pick)))
        x = inner
    source = copy(graph, x, source)
    for whole, axis, places, has_gone in reversed(wholes):
        source = write_along(graph, whole, axis, places, graph.add(Unsqueeze((axis,)), source) if has_gone else source)
    return source


def scatter(
    graph: Builder, x: Slot, dim: int, indices: Slot, source: Operand, reduction: str = "", includes_self: bool = True
) -> Slot:
    """`scatter`. `reduction` is empty, "add", "mul", "max", "min" or "mean". `source` may be larger than `indices`."""
    axis, source = axis_index(dim, x.rank), as_tensor(graph, source, x.dtype)
    shape = with_rank(indices.shape, x.rank)
    if source.shape == ():
        source = expand_like(graph, source, indices)
    elif source.shape != shape:
        source = graph.add(Slice(tuple(Span(each, 0, size, is_inside=True) for each, size in enumerate(shape))), source)
    if x.dtype == "bool":  # ONNX Runtime has only add and mul for booleans
        reduction = {"max": "add", "min": "mul"}.get(reduction, reduction)
    if not includes_self:
        start = source if reduction in ("max", "min") else int(reduction == "mul")
        x = scatter(graph, x, axis, indices, start)
    if reduction != "mean":
        return compose.scatter(graph, x, indices, source, axis=axis, reduction=reduction)
    sums = scatter(graph, x, axis, indices, source, "add")
    counts = scatter(graph, expand_like(graph, graph.scalar(1, x.dtype), x), axis, indices, 1, "add", includes_self)
    return graph.binary("floor_div" if is_integer(x.dtype) else "div", sums, counts)


def index_put(graph: Builder, x: Slot, indices: Sequence[Slot | None], values: Slot, accumulates: bool) -> Slot:
    """`x[indices] = values`, or `+=`."""
    given = [(axis, index) for axis, index in enumerate(indices) if index]
    if len(given) == 1 and is_mask(given[0][1]) and element_count(values.shape) == 1 and not accumulates:
        axis, mask = given[0]
        equal_shapes([mask.shape, x.known_shape[axis : axis + mask.rank]])
        return masked_fill(
            graph, x, align(graph, mask, x.rank, axis) if mask.rank else mask, reshape(graph, values, ())
        )
    by_axis = indices_by_axis(graph, x, indices)
    dims, front = list(by_axis), range(len(by_axis))
    moved, joint = move_axes(graph, x, dims, front), joint_indices(graph, list(by_axis.values()))
    shape = joint.known_shape[:-1] + moved.known_shape[len(dims) :]
    values = _with_rank_at_most(graph, cast(graph, values, x.dtype), len(shape))
    if dims[0] and dims[-1] - dims[0] < len(dims):  # as in indexing, the new axes replace the indexed ones
        values = with_rank_at_least(graph, values, len(shape))
        new = range(joint.rank - 1)
        values = move_axes(graph, values, [dims[0] + axis for axis in new], new)
    if None in shape:
        values = expand_like(graph, values, graph.add(GatherND(), moved, joint))
    elif values.shape != shape:
        values = graph.add(Expand(shape), values)
    written = compose.scatter(graph, moved, joint, values, reduction="add" if accumulates else "")
    return move_axes(graph, written, front, dims)


def masked_scatter(graph: Builder, x: Slot, mask: Slot, source: Slot) -> Slot:
    """Replace the elements where `mask` is true with consecutive elements of `source`."""
    mask = expand_like(graph, cast(graph, mask, "bool"), x)
    counts = graph.add(CumSum(0), cast(graph, flatten(graph, mask, 0, -1), "int64"))
    # The padded element serves the positions before the first true one.
    taken = graph.add(Gather(), graph.add(Pad(((1, 0),)), flatten(graph, source, 0, -1)), counts)
    return graph.add(Where(), mask, reshape(graph, cast(graph, taken, x.dtype), x.known_shape), x)
