"""Reading a part of a tensor, as `x[…]` does in PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.dialects.aten.sizes import Size, as_scalar, as_vector, expand_like, with_operands
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.model.shape import conflicts
from netloupe.ops import (
    END,
    Binary,
    Builder,
    Expand,
    Gather,
    GatherND,
    OnnxOp,
    ShapeError,
    Slice,
    Slot,
    Span,
    Transpose,
    UnknownShapeError,
)
from netloupe.ops.compose import cast, select, stack, unstack
from netloupe.ops.shapes import axis_index, broadcast

DEPENDS_ON_DATA = "the size depends on the data"


class Pick(NamedTuple):
    """A single index along an axis, which removes that axis."""

    axis: int
    position: Dim


def from_last_axis(x: Slot, parts: Sequence[Span | Pick]) -> list[tuple[int, Span | Pick]]:
    """The parts with their axes, last axis first, so that removing an axis does not shift the remaining ones."""
    by_axis = {axis_index(part.axis, x.rank): part for part in parts}
    if len(by_axis) < len(parts):
        raise ShapeError("names an axis twice", "invalid-attribute")
    return sorted(by_axis.items(), reverse=True)


def pick(graph: Builder, x: Slot, dim: int, position: Size) -> Slot:
    if isinstance(position, int):
        return select(graph, x, dim, position)
    return graph.add(Gather(dim), x, as_scalar(graph, position))


def take_span(graph: Builder, x: Slot, dim: int, start: Size, end: Size, step: Size) -> Slot:
    """`x[start:end:step]` along one axis."""
    if (start, end, step) == (0, END, 1):
        return x
    if isinstance(step, int) and not isinstance(start, Slot) and not isinstance(end, Slot):
        return graph.add(Slice((Span(dim, start, end, step),)), x)
    operands = (as_vector(graph, [bound]) for bound in (start, end, dim, step))
    return with_operands(graph, Slice((Span(dim, None, None),)), x, *operands)[0]


def subscript(graph: Builder, x: Slot, parts: Sequence[Span | Pick]) -> Slot:
    """`x[parts]`. Each part's axis refers to `x`, before any axis is removed."""
    ordered = from_last_axis(x, parts)
    if spans := tuple(part for part in parts if isinstance(part, Span)):
        x = graph.add(Slice(spans), x)
    for axis, part in ordered:
        x = pick(graph, x, axis, part.position) if isinstance(part, Pick) else x
    return x


def marked_places(graph: Builder, mask: Slot) -> Slot:
    """The indices of the elements that are not zero, with a row for each axis."""
    graph.explain(DEPENDS_ON_DATA)
    return graph.add(OnnxOp("NonZero", (Fact((mask.rank, None), "int64"),), since=13), cast(graph, mask, "bool"))


def is_mask(index: Slot) -> bool:
    return index.dtype in ("bool", "uint8")


def indices_by_axis(graph: Builder, x: Slot, indices: Sequence[Slot | None]) -> dict[int, Slot]:
    """The index tensor of each indexed axis. `None` skips an axis, and a mask gives indices for each of its axes."""
    by_axis: dict[int, Slot] = {}
    axis = 0
    for each in indices:
        listed = [each]
        if each and is_mask(each):
            if not each.rank:
                raise UnknownShapeError(DEPENDS_ON_DATA)
            if conflicts(each.shape, x.known_shape[axis : axis + each.rank]):
                details: Details = {"shape": x.shape, "other_shape": each.shape}
                message = f"a mask of {format_shape(each.shape)} does not fit {format_shape(x.shape)} at axis {axis}"
                raise ShapeError(message, details=details)
            listed = [*unstack(graph, marked_places(graph, each), 0, each.rank)]
        by_axis |= {axis + offset: index for offset, index in enumerate(listed) if index}
        axis += len(listed)
    if not by_axis or axis > x.rank:
        details = {"value": axis, "shape": x.shape}
        raise ShapeError(
            f"can't index {format_shape(x.shape)} by {len(by_axis)} tensors for {axis} axes", details=details
        )
    return by_axis


def joint_indices(graph: Builder, indices: Sequence[Slot]) -> Slot:
    """Several tensors of indices, broadcast against each other and stacked along a last axis."""
    shape = broadcast(each.shape for each in indices)
    if shape is None:
        return graph.opaque("the shape of its input is not known", indices, Fact(None, "int64"))[0]
    if None in shape:  # adding the indices gives their broadcast shape at run time
        model = graph.add(Binary("add"), *(cast(graph, each, "int64") for each in indices))
        wide = [expand_like(graph, each, model) for each in indices]
    else:
        wide = [each if each.shape == shape else graph.add(Expand(shape), each) for each in indices]
    return stack(graph, [cast(graph, each, "int64") for each in wide], len(shape))


def index(graph: Builder, x: Slot, dims: Sequence[int], indices: Slot) -> Slot:
    """Index by tensors along `dims`, in ascending order. For several axes, `indices` comes from `joint_indices`."""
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
    # If the indexed axes are adjacent, the new axes take their place. Otherwise the new axes come first.
    new = indices.rank - 1
    return graph.add(Transpose((*range(new, new + first), *range(new), *range(new + first, picked.rank))), picked)
