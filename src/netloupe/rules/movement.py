"""Layers that join, cut, pad, repeat, pick or reduce along axes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from netloupe.model import Dim, Shape, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.rules.dims import axis_index, product, replace_dim, total
from netloupe.rules.elementwise import equal_shapes
from netloupe.rules.protocol import ShapeError
from netloupe.rules.reshape import unsqueeze


def concat(shapes: Sequence[Shape | None], axis: int) -> Shape | None:
    known = [shape for shape in shapes if shape is not None]
    if not known:
        return None
    axis = axis_index(axis, len(known[0]))
    rest = known[0][:axis] + known[0][axis + 1 :]
    for shape in known[1:]:
        other = shape[:axis] + shape[axis + 1 :]
        if len(shape) != len(known[0]) or conflicts(rest, other):
            raise ShapeError(f"can't join {format_shape(known[0])} and {format_shape(shape)} along axis {axis}")
        rest = merge(rest, other) or ()
    return (*rest[:axis], total(None if shape is None else shape[axis] for shape in shapes), *rest[axis:])


def stack(shapes: Sequence[Shape | None], axis: int) -> Shape | None:
    shape = unsqueeze(equal_shapes(shapes), [axis])
    return shape and replace_dim(shape, axis, len(shapes))


def split_evenly(shape: Shape | None, axis: int, parts: int) -> list[Shape | None]:
    if shape is None or parts < 1:
        return [None] * parts
    size = shape[axis_index(axis, len(shape))]
    if isinstance(size, int) and size % parts:
        raise ShapeError(f"can't cut axis {axis} of {format_shape(shape)} into {parts} equal parts")
    return [replace_dim(shape, axis, size // parts if isinstance(size, int) else None)] * parts


def split_at(shape: Shape | None, axis: int, cuts: Sequence[int]) -> list[Shape | None]:
    """One more part than there are cut positions."""
    if shape is None:
        return [None] * (len(cuts) + 1)
    size = shape[axis_index(axis, len(shape))]
    sizes = [
        None if b is None else b - (a or 0) for a, b in pairwise([0, *cuts, size if isinstance(size, int) else None])
    ]
    if any(part is not None and part < 0 for part in sizes):
        raise ShapeError(f"can't cut axis {axis} of {format_shape(shape)} at {list(cuts)}")
    return [replace_dim(shape, axis, part) for part in sizes]


def slice_length(size: Dim, start: int | None, end: int | None, step: int = 1) -> Dim:
    """The length of `[start:end:step]`, by Python's rule."""
    if step == 0:
        raise ShapeError("a slice can't have a step of 0", "invalid-attribute")
    if isinstance(size, int):
        return len(range(size)[start:end:step])
    return size if not start and step == 1 and (end is None or end >= 2**31 - 1) else None


def strided_slice(
    shape: Shape | None,
    ranges: Sequence[Sequence[int]],
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_mask: int = 0,
) -> Shape | None:
    """TensorFlow's rule. Each range is (begin, end, step), and bit i of a mask belongs to range i."""
    if shape is None:
        return None
    consumed = sum(not (new_axis_mask | ellipsis_mask) >> i & 1 for i in range(len(ranges)))
    if consumed > len(shape):
        raise ShapeError(f"slices {consumed} axes of {format_shape(shape)}")
    dims: list[Dim] = []
    axis = 0
    for i, (begin, end, step) in enumerate(ranges):
        if ellipsis_mask >> i & 1:
            dims += shape[axis : axis + len(shape) - consumed]
            axis += len(shape) - consumed
        elif new_axis_mask >> i & 1:
            dims.append(1)
        else:
            if not shrink_mask >> i & 1:
                first, last = None if begin_mask >> i & 1 else begin, None if end_mask >> i & 1 else end
                dims.append(slice_length(shape[axis], first, last, step))
            axis += 1
    return (*dims, *shape[axis:])


def pad(shape: Shape | None, amounts: Sequence[Sequence[int]]) -> Shape:
    """`amounts` holds (before, after) for each axis."""
    if shape is None:
        return (None,) * len(amounts)
    if len(amounts) != len(shape):
        raise ShapeError(f"pads {len(amounts)} axes of {format_shape(shape)}")
    return tuple(total((dim, sum(pair))) for dim, pair in zip(shape, amounts, strict=True))


def tile(shape: Shape | None, repeats: Sequence[Dim]) -> Shape | None:
    """NumPy's rule: the shorter of the two gets ones in front."""
    if shape is None:
        return None
    rank = max(len(shape), len(repeats))
    pairs = zip((1,) * (rank - len(shape)) + shape, (1,) * (rank - len(repeats)) + tuple(repeats), strict=True)
    return tuple(map(product, pairs))


def gather(shape: Shape | None, indices: Shape | None, axis: int, batch_dims: int = 0) -> Shape | None:
    if shape is None or indices is None:
        return None
    axis = axis_index(axis, len(shape))
    return (*shape[:axis], *indices[batch_dims:], *shape[axis + 1 :])


def reduce(shape: Shape | None, axes: Sequence[int] | None, keep_dims: bool) -> Shape | None:
    """With `None`, all axes are reduced."""
    if shape is None:
        return () if axes is None and not keep_dims else None
    reduced = range(len(shape)) if axes is None else {axis_index(axis, len(shape)) for axis in axes}
    return tuple(1 if axis in reduced else dim for axis, dim in enumerate(shape) if keep_dims or axis not in reduced)
