"""Operations that give the same elements another shape or order of axes, or that make tensors from sizes."""

from __future__ import annotations

import math
from collections import Counter

from netloupe import limits
from netloupe.model import Details, Dim, Fact, Shape, format_shape
from netloupe.model.facts import Element
from netloupe.ops.dims import ceil_quotient, difference, differs, exact_quotient, product, quotient
from netloupe.ops.errors import ShapeError
from netloupe.ops.op import Inferred, Op, resized
from netloupe.ops.shapes import axis_index, axis_indices, broadcast


class Reshape(Op, frozen=True):
    shape: tuple[Dim, ...]
    """The target shape, which may hold one -1."""
    copies_zeros: bool = False
    """Whether a 0 stands for the input's dimension at the same position."""

    def infer(self, x: Fact) -> Inferred:
        limits.RANK.check(len(self.shape), "its output")
        if sum(isinstance(dim, int) and dim < 0 for dim in self.shape) > (-1 in self.shape):
            details: Details = {"shape": self.shape}
            message = f"{format_shape(self.shape)} is not a valid target shape"
            raise ShapeError(message, "invalid-attribute", details=details)
        copied = [axis for axis, dim in enumerate(self.shape) if dim == 0 and self.copies_zeros]
        if x.shape is not None and copied and copied[-1] >= len(x.shape):
            details = {"axis": copied[-1], "shape": x.shape}
            raise ShapeError(f"copies axis {copied[-1]}, which {format_shape(x.shape)} does not have", details=details)
        target = list(self.shape)
        for axis in copied:
            target[axis] = None if x.shape is None else x.shape[axis]
        rest = None if x.shape is None else _remaining_size(x.shape, tuple(target), copied)
        return Inferred([Fact(tuple(rest if dim == -1 else dim for dim in target), x.dtype)])


def _remaining_size(shape: Shape, target: Shape, copied: list[int]) -> Dim:
    """The size that a -1 in `target` stands for. Raises ShapeError if the numbers of elements can't be equal."""
    have, want = Counter(shape), Counter(dim for dim in target if dim != -1)
    # A symbol on both sides cancels, and so does an unknown size that was copied.
    common: Counter[Dim] = Counter({dim: count for dim, count in (have & want).items() if isinstance(dim, str)})
    common[None] = sum(shape[axis] is None for axis in copied)
    size, taken = product((have - common).elements()), product((want - common).elements())
    if isinstance(size, int) and isinstance(taken, int):
        if (size % taken if taken else size) if -1 in target else size != taken:
            details: Details = {"shape": shape, "other_shape": target}
            raise ShapeError(f"can't reshape {format_shape(shape)} to {format_shape(target)}", details=details)
        return size // taken if taken else None
    return quotient(size, taken) if isinstance(taken, int) and taken else exact_quotient(size, taken)


class Flatten(Op, frozen=True):
    """Merges the axes from `first` to `last`, inclusive, into one."""

    first: int = 0
    last: int = -1

    def infer(self, x: Fact) -> Inferred:
        if x.shape is None:
            return Inferred([Fact(None, x.dtype)])
        first, last = axis_index(self.first, len(x.shape)), axis_index(self.last, len(x.shape))
        if first > last:
            details: Details = {"value": (first, last)}
            message = f"can't flatten from axis {first} back to axis {last}"
            raise ShapeError(message, "invalid-attribute", details=details)
        shape = (*x.shape[:first], product(x.shape[first : last + 1]), *x.shape[last + 1 :])
        return Inferred([resized(x, shape)])


class Squeeze(Op, frozen=True):
    axes: tuple[int, ...] | None = None
    """The axes to remove, which must have the size 1. `None` means all axes of size 1."""

    def infer(self, x: Fact) -> Inferred:
        if x.shape is None or (self.axes is None and not all(isinstance(dim, int) for dim in x.shape)):
            return Inferred([Fact(None, x.dtype)])
        ones = [axis for axis, dim in enumerate(x.shape) if dim == 1]
        dropped = ones if self.axes is None else axis_indices(self.axes, len(x.shape))
        if any(differs(x.shape[axis], 1) for axis in dropped):
            details: Details = {"value": dropped, "shape": x.shape}
            message = f"can't drop axes {dropped} of {format_shape(x.shape)}: they are not all 1"
            raise ShapeError(message, details=details)
        return Inferred([Fact(tuple(dim for axis, dim in enumerate(x.shape) if axis not in dropped), x.dtype)])


class Unsqueeze(Op, frozen=True):
    axes: tuple[int, ...]
    """The positions of the new axes in the output."""

    def infer(self, x: Fact) -> Inferred:
        if x.shape is None:
            return Inferred([Fact(None, x.dtype)])
        limits.RANK.check(len(self.axes), "its output")
        dims, added = list(x.shape), axis_indices(self.axes, len(x.shape) + len(self.axes))
        if len(added) < len(self.axes):
            details: Details = {"value": self.axes}
            raise ShapeError(f"names an axis twice in {list(self.axes)}", "invalid-attribute", details=details)
        for axis in added:
            dims.insert(axis, 1)
        return Inferred([Fact(tuple(dims), x.dtype)])


class Transpose(Op, frozen=True):
    order: tuple[int, ...]
    """Output axis i is input axis `order[i]`."""

    def infer(self, x: Fact) -> Inferred:
        limits.RANK.check(len(self.order), "its output")
        shape = (None,) * len(self.order) if x.shape is None else x.shape
        order = [axis_index(axis, len(shape)) for axis in self.order]
        if sorted(order) != list(range(len(shape))):
            details: Details = {"value": self.order, "shape": x.shape}
            raise ShapeError(f"the order {list(self.order)} does not fit {format_shape(x.shape)}", details=details)
        axes = "".join(x.axes[axis] for axis in order) if x.axes else ""
        return Inferred([Fact(tuple(shape[axis] for axis in order), x.dtype, axes)])


class Expand(Op, frozen=True):
    """Broadcasts its input and `shape` against each other. Applied to a scalar constant, it fills a tensor."""

    shape: tuple[Dim, ...]

    def infer(self, x: Fact) -> Inferred:
        return Inferred([resized(x, broadcast([x.shape, self.shape]))])


class ShapeOf(Op, frozen=True):
    """ONNX's Shape."""

    def infer(self, x: Fact) -> Inferred:
        return Inferred([Fact((None if x.shape is None else len(x.shape),), "int64", contents=x.shape)])


class Range(Op, frozen=True):
    """From `start` up to but not including `limit`. Each input is a single number."""

    def infer(self, start: Fact, limit: Fact, step: Fact) -> Inferred:
        for fact in (start, limit, step):
            if differs(product(fact.shape or ()), 1):
                details: Details = {"shape": fact.shape}
                message = f"needs single numbers, but gets {format_shape(fact.shape)}"
                raise ShapeError(message, "invalid-attribute", details=details)
        first, last, stride = (fact.contents[0] if fact.contents else None for fact in (start, limit, step))
        if stride == 0:
            raise ShapeError("a range can't have a step of 0", "invalid-attribute", details={"value": 0})
        return Inferred([Fact((_range_length(first, last, stride),), start.dtype)])


def _range_length(start: Element, limit: Element, step: Element) -> Dim:
    if isinstance(start, int) and isinstance(limit, int) and isinstance(step, int):
        return max(0, -((start - limit) // step))
    if isinstance(start, int | float) and isinstance(limit, int | float) and isinstance(step, int | float):
        steps = (limit - start) / step
        return max(0, math.ceil(steps)) if math.isfinite(steps) else None
    first, last, stride = map(as_dim, (start, limit, step))
    return ceil_quotient(difference(last, first), stride) if isinstance(stride, int) and stride > 0 else None


def as_dim(element: Element) -> Dim:
    """An element of a small tensor as a size; `None` if it is not an integer."""
    if isinstance(element, float):
        return int(element) if element.is_integer() else None
    return int(element) if isinstance(element, bool) else element
