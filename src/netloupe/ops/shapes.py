"""Checks and edits of whole shapes, which operations and lowerings share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from netloupe import limits
from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.ops.dims import differs, equals, is_at_most
from netloupe.ops.errors import BroadcastError, ShapeError
from netloupe.ops.expressions import parse


def with_rank(shape: Shape | None, rank: int) -> Shape:
    """Check that an input has this rank, and return its shape. An unknown shape becomes `rank` unknown sizes."""
    if shape is None:
        limits.RANK.check(rank, "its input")
        return (None,) * rank
    if len(shape) != rank:
        details: Details = {"shape": shape, "value": len(shape), "expected": rank, "unit": "axes"}
        raise ShapeError(f"needs an input with {rank} axes, but gets {format_shape(shape)}", details=details)
    return shape


def axis_index(axis: int, rank: int) -> int:
    """Check an axis, and return it as a non-negative index. A negative axis counts from the end."""
    if not -rank <= axis < rank:
        details: Details = {"axis": axis, "value": rank, "unit": "axes"}
        raise ShapeError(f"axis {axis} is outside an input with {rank} axes", details=details)
    return axis % rank


def axis_indices(axes: Iterable[int], rank: int) -> list[int]:
    """The axes as non-negative indices, sorted and without duplicates."""
    return sorted({axis_index(axis, rank) for axis in axes})


def size_along(shape: Shape | None, axis: int) -> Dim:
    return None if shape is None else shape[axis_index(axis, len(shape))]


def replace_dim(shape: Shape, axis: int, dim: Dim) -> Shape:
    axis = axis_index(axis, len(shape))
    return (*shape[:axis], dim, *shape[axis + 1 :])


def unknown_like(shape: Shape | None) -> Shape | None:
    """A shape of the same rank with all sizes unknown."""
    return None if shape is None else (None,) * len(shape)


def equal_shapes(shapes: Iterable[Shape | None]) -> Shape | None:
    """Merge the shapes of inputs that must be equal. Raises ShapeError if they conflict."""
    result: Shape | None = None
    for shape in shapes:
        if conflicts(result, shape):
            details: Details = {"shape": result, "other_shape": shape}
            message = f"needs equal shapes, but gets {format_shape(result)} and {format_shape(shape)}"
            raise ShapeError(message, details=details)
        result = merge(result, shape)
    return result


def common_shape(shapes: Sequence[Shape | None]) -> Shape | None:
    """The most specific shape that fits all of `shapes`. A dimension on which they differ is unknown."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len({len(shape) for shape in known}) != 1:
        return None
    return tuple(dims[0] if len(set(dims)) == 1 else None for dims in zip(*known, strict=True))


def broadcast(shapes: Iterable[Shape | None]) -> Shape | None:
    """Broadcast shapes as NumPy does: they are aligned at their last axes, and a size of 1 matches any other."""
    result: Shape = ()
    for shape in shapes:
        if shape is None:
            return None
        if shape == result or not result:
            result = shape
            continue
        rank = max(len(result), len(shape))
        pairs = list(zip((1,) * (rank - len(result)) + result, (1,) * (rank - len(shape)) + shape, strict=True))
        if any(differs(a, b) and 1 not in (a, b) for a, b in pairs):
            details: Details = {"shape": result, "other_shape": shape}
            raise BroadcastError(f"can't broadcast {format_shape(result)} with {format_shape(shape)}", details=details)
        result = tuple(_broadcast_dim(a, b) for a, b in pairs)
    return result


def _broadcast_dim(a: Dim, b: Dim) -> Dim:
    if a in (1, b):
        return b
    if b == 1 or isinstance(a, int) or equals(a, b):
        return a
    if isinstance(b, int):
        return b
    return a if is_longer_sum(a, b) else b if is_longer_sum(b, a) else None


def is_longer_sum(dim: Dim, other: Dim) -> bool:
    """Whether `dim` is a sum of more symbolic terms than `other`, as past + length is beside total or past + 1.

    No model relies on such a sum being 1 and broadcasting, so `other` must be either equal to it or 1.
    """
    own, others = (sum(map(bool, parse(each) or ())) if isinstance(each, str) else 0 for each in (dim, other))
    return own > max(others, 1) and is_at_most(0, dim)


def image_layout(spatial_axes: int, *, channels_last: bool = False, batch: bool = True) -> str:
    """The axis letters of an image, such as "nchw" or "nwc". With more than three spatial axes, each is a dot."""
    limits.RANK.check(spatial_axes, "its input")
    letters = "dhw"[3 - spatial_axes :] if spatial_axes <= 3 else "." * spatial_axes
    return "n" * batch + (f"{letters}c" if channels_last else f"c{letters}")


def spatial_indices(layout: str) -> list[int]:
    """The positions of the spatial axes in the layout of an image or of a kernel."""
    return [index for index, letter in enumerate(layout) if letter not in "ncoi"]


def spatial_sizes(shape: Shape, layout: str) -> Shape:
    return tuple(shape[index] for index in spatial_indices(layout))


def image_shape(layout: str, like: Shape, channels: Dim, sizes: Iterable[Dim]) -> Shape:
    """An image shape in `layout`, with these channels and spatial sizes and the batch size of `like`."""
    spatial = iter(sizes)
    return tuple(
        dim if letter == "n" else channels if letter == "c" else next(spatial)
        for letter, dim in zip(layout, like, strict=True)
    )
