"""Reading and writing a part of a tensor, as `x[…]` does in PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.ops import Builder, Expand, Gather, GatherND, ShapeError, Slice, Slot, Span, Transpose, Unsqueeze
from netloupe.ops.compose import align, cast, positions, scatter, select, stack
from netloupe.ops.shapes import axis_index, broadcast, size_along


class Pick(NamedTuple):
    """One index of an axis, which goes."""

    axis: int
    position: Dim


def _from_last_axis(x: Slot, parts: Sequence[Span | Pick]) -> list[tuple[int, Span | Pick]]:
    """In this order, an axis that goes does not move those that are still to come."""
    by_axis = {axis_index(part.axis, x.rank): part for part in parts}
    if len(by_axis) < len(parts):
        raise ShapeError("names an axis twice", "invalid-attribute")
    return sorted(by_axis.items(), reverse=True)


def pick(graph: Builder, x: Slot, dim: int, position: Dim) -> Slot:
    if isinstance(position, int):
        return select(graph, x, dim, position)
    return graph.add(Gather(dim), x, graph.scalar(position, "int64"))


def subscript(graph: Builder, x: Slot, parts: Sequence[Span | Pick]) -> Slot:
    """All axes are counted in `x`."""
    ordered = _from_last_axis(x, parts)
    if spans := tuple(part for part in parts if isinstance(part, Span)):
        x = graph.add(Slice(spans), x)
    for axis, part in ordered:
        x = pick(graph, x, axis, part.position) if isinstance(part, Pick) else x
    return x


def copy(graph: Builder, x: Slot, source: Slot) -> Slot:
    """`source` in the shape and type of `x`."""
    source = cast(graph, source, x.dtype)
    if source.shape == x.shape:
        return source
    if source.rank > x.rank:  # leading ones are allowed
        return copy(graph, x, select(graph, source, 0, 0))
    return graph.add(Expand(x.known_shape), source)


def overwrite(graph: Builder, x: Slot, parts: Sequence[Span | Pick], source: Slot) -> Slot:
    """`x` after `x[parts] = source`."""
    wholes = []
    for axis, part in _from_last_axis(x, parts):
        if isinstance(part, Pick):
            places = graph.constant([part.position], "int64")
            inner = pick(graph, x, axis, part.position)
        else:
            along_first = Span(0, part.start, part.end, part.step)
            places = graph.add(Slice((along_first,)), positions(graph, size_along(x.shape, axis)))
            inner = graph.add(Slice((Span(axis, part.start, part.end, part.step),)), x)
        wholes.append((x, axis, places, isinstance(part, Pick)))
        x = inner
    if None in x.known_shape:
        graph.inexact("the size of the part that it overwrites is not known")
    source = copy(graph, x, source)
    for whole, axis, places, has_gone in reversed(wholes):
        source = graph.add(Unsqueeze((axis,)), source) if has_gone else source
        indices = graph.add(Expand(source.known_shape), align(graph, places, whole.rank, axis))
        source = scatter(graph, whole, indices, source, axis=axis)
    return source


def joint_indices(graph: Builder, indices: Sequence[Slot]) -> Slot:
    """Several tensors of indices, broadcast against each other and stacked along a last axis."""
    shape = broadcast(each.shape for each in indices)
    if shape is None:
        return graph.opaque("the shape of its input is not known", indices, Fact(None, "int64"))[0]
    wide = (each if each.shape == shape else graph.add(Expand(shape), each) for each in indices)
    return stack(graph, [cast(graph, each, "int64") for each in wide], len(shape))


def index(graph: Builder, x: Slot, dims: Sequence[int], indices: Slot) -> Slot:
    """Indexing by tensors along `dims`, which rise. For several axes, `indices` comes from `joint_indices`."""
    if len(dims) == 1:
        return graph.add(Gather(dims[0]), x, indices)
    if not dims or dims[-1] >= x.rank:
        details: Details = {"value": dims[:8], "shape": x.shape}
        raise ShapeError(f"can't index axes {list(dims[:8])} of {format_shape(x.shape)}", details=details)
    first = dims[0]
    if list(dims) != list(range(len(dims))):
        x = graph.add(Transpose((*dims, *(axis for axis in range(x.rank) if axis not in dims))), x)
    picked = graph.add(GatherND(), x, indices)
    if not first or dims[-1] - first >= len(dims):
        return picked
    # Where the indexed axes are neighbours, the new axes take their place. Otherwise they come first.
    new = indices.rank - 1
    return graph.add(Transpose((*range(new, new + first), *range(new), *range(new + first, picked.rank))), picked)
