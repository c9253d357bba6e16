"""Layers that give the same elements another shape."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from netloupe.model import Dim, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules.dims import axis_index, product
from netloupe.rules.protocol import ShapeError


def reshape(shape: Shape | None, target: Sequence[Dim], copied: Sequence[int] = ()) -> Shape:
    """`target` may hold one -1. `copied` are the input's axes that the caller has copied into it, known or not."""
    if sum(isinstance(dim, int) and dim < 0 for dim in target) > (-1 in target):
        raise ShapeError(f"{format_shape(tuple(target))} is no valid target shape", "invalid-attribute")
    if shape is None:
        return tuple(None if dim == -1 else dim for dim in target)
    have, want = Counter(shape), Counter(dim for dim in target if dim != -1)
    # A symbol on both sides cancels, and so does an unknown size that was copied.
    common: Counter[Dim] = Counter({dim: count for dim, count in (have & want).items() if isinstance(dim, str)})
    common[None] = sum(shape[axis] is None for axis in copied)
    size, taken = product((have - common).elements()), element_count((want - common).elements())
    if isinstance(size, int) and taken is not None:
        if (size % taken if taken else size) if -1 in target else size != taken:
            raise ShapeError(f"can't reshape {format_shape(shape)} to {format_shape(tuple(target))}")
        rest: Dim = size // taken if taken else None
    else:
        rest = size if taken == 1 else _lone_symbol(have - common, taken)
    return tuple(rest if dim == -1 else dim for dim in target)


def _lone_symbol(dims: Counter[Dim], taken: int | None) -> Dim:
    """The one symbol that is left, if the numbers cancel."""
    symbols = [dim for dim in dims.elements() if not isinstance(dim, int)]
    numbers = element_count(dim for dim in dims.elements() if isinstance(dim, int))
    return symbols[0] if len(symbols) == 1 and numbers == taken else None


def reshape_copying_zeros(shape: Shape | None, target: Sequence[Dim]) -> Shape:
    """As `reshape`, where a 0 copies the input's dimension at the same position."""
    copied = [axis for axis, dim in enumerate(target) if dim == 0]
    if shape is not None and copied and copied[-1] >= len(shape):
        raise ShapeError(f"copies axis {copied[-1]}, which {format_shape(shape)} does not have")
    dims = [dim if dim != 0 else None if shape is None else shape[axis] for axis, dim in enumerate(target)]
    return reshape(shape, dims, copied)


def flatten(shape: Shape | None, first: int = 0, last: int = -1) -> Shape | None:
    """Axes `first` to `last`, inclusive, become one."""
    if shape is None:
        return None
    first, last = axis_index(first, len(shape)), axis_index(last, len(shape))
    return (*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :])


def squeeze(shape: Shape | None, axes: Sequence[int] | None) -> Shape | None:
    """Drop these axes, which must be 1; with `None`, every axis that is 1."""
    if shape is None or (axes is None and element_count(shape) is None):
        return None
    if axes is None:
        return tuple(dim for dim in shape if dim != 1)
    dropped = {axis_index(axis, len(shape)) for axis in axes}
    if any(isinstance(shape[axis], int) and shape[axis] != 1 for axis in dropped):
        raise ShapeError(f"can't drop axes {list(axes)} of {format_shape(shape)}: they are not all 1")
    return tuple(dim for axis, dim in enumerate(shape) if axis not in dropped)


def unsqueeze(shape: Shape | None, axes: Sequence[int]) -> Shape | None:
    """Insert ones at these axes, counted in the output."""
    if shape is None:
        return None
    dims = list(shape)
    for axis in sorted(axis_index(axis, len(shape) + len(axes)) for axis in axes):
        dims.insert(axis, 1)
    return tuple(dims)


def permute(shape: Shape | None, order: Sequence[int]) -> Shape:
    """Output axis i is input axis `order[i]`."""
    if shape is None:
        return (None,) * len(order)
    axes = [axis_index(axis, len(shape)) for axis in order]
    if sorted(axes) != list(range(len(shape))):
        raise ShapeError(f"the order {list(order)} does not fit {format_shape(shape)}")
    return tuple(shape[axis] for axis in axes)


def permute_axes(axes: str, order: Sequence[int]) -> str:
    """The names of the axes after a valid `permute`."""
    return "".join(axes[axis] for axis in order) if len(axes) == len(order) else ""
