"""Operations that concatenate, split, slice, pad, repeat or gather along axes."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.ops.dims import ceil_quotient, difference, differs, is_at_most, product, total
from netloupe.ops.errors import ShapeError
from netloupe.ops.op import Inferred, Op, resized
from netloupe.ops.shapes import axis_index, replace_dim, size_along, with_rank

END = 2**63 - 1
"""A slice bound that lies beyond the last element; `-END` lies before the first."""
_ENDLESS = 2**31 - 1


class Concat(Op, frozen=True):
    axis: int

    def infer(self, *inputs: Fact) -> Inferred:
        known = [fact.shape for fact in inputs if fact.shape is not None]
        dtype = next((fact.dtype for fact in inputs if fact.dtype), None)
        if not known:
            return Inferred([Fact(None, dtype)])
        axis = axis_index(self.axis, len(known[0]))
        rest = known[0][:axis] + known[0][axis + 1 :]
        for shape in known[1:]:
            other = shape[:axis] + shape[axis + 1 :]
            if len(shape) != len(known[0]) or conflicts(rest, other):
                details: Details = {"shape": known[0], "other_shape": shape, "axis": axis}
                message = f"can't join {format_shape(known[0])} and {format_shape(shape)} along axis {axis}"
                raise ShapeError(message, details=details)
            rest = merge(rest, other) or ()
        size = total(size_along(fact.shape, axis) for fact in inputs)
        axes = next((fact.axes for fact in inputs if fact.axes), "")
        return Inferred([Fact((*rest[:axis], size, *rest[axis:]), dtype, axes)])


class Split(Op, frozen=True):
    axis: int
    sizes: tuple[Dim, ...]
    """The size of each output along the axis. They add up to the input's size."""

    def infer(self, x: Fact) -> Inferred:
        if x.shape is None:
            return Inferred([Fact(None, x.dtype)] * len(self.sizes))
        is_negative = any(isinstance(size, int) and size < 0 for size in self.sizes)
        if differs(total(self.sizes), size_along(x.shape, self.axis)) or is_negative:
            parts = f"{len(self.sizes)} parts of {list(self.sizes[:16])}"
            details: Details = {
                "axis": self.axis % len(x.shape),
                "shape": x.shape,
                "count": len(self.sizes),
                "value": self.sizes[:16],
            }
            message = f"can't cut axis {self.axis % len(x.shape)} of {format_shape(x.shape)} into {parts}"
            raise ShapeError(message, details=details)
        facts = {size: resized(x, replace_dim(x.shape, self.axis, size)) for size in set(self.sizes)}
        return Inferred([facts[size] for size in self.sizes])


class Span(Struct, frozen=True):
    """A slice along one axis. As in ONNX, a negative bound counts from the end, and one out of range is clamped."""

    axis: int
    start: Dim = 0
    end: Dim = END
    step: int = 1
    is_inside: bool = False
    """True if the runtime requires the bounds to lie within the axis, so that they alone give the slice's length."""

    def __post_init__(self) -> None:
        if self.step == 0:
            raise ShapeError("a slice can't have a step of 0", "invalid-attribute", details={"value": 0})

    def indices(self, size: Dim) -> range | None:
        """The indices that the slice selects from an axis of this size, if they are known."""
        if not (isinstance(size, int) and isinstance(self.start, int) and isinstance(self.end, int)):
            return None
        # Unlike in Python, a backward slice from before the start still takes the first element.
        return range(size)[max(self.start, -size) : self.end : self.step]

    def length(self, size: Dim) -> Dim:
        if (indices := self.indices(size)) is not None:
            return max(0, -((indices.start - indices.stop) // indices.step))  # `len` stops at 2³¹ in a browser
        start, end = self.start, self.end
        if self.step < 0:
            from_last = start == -1 or (isinstance(start, int) and start >= _ENDLESS)
            return ceil_quotient(size, -self.step) if from_last and isinstance(end, int) and end <= -_ENDLESS else None
        if (isinstance(start, int) and start >= _ENDLESS) or (isinstance(end, int) and end <= -_ENDLESS):
            return 0
        if isinstance(end, int) and (end < 0 or end >= _ENDLESS):
            end = total((size, min(end, 0)))
        elif not (self.is_inside or is_at_most(end, size) or end == 1):
            return None
        elif isinstance(end, str) and not (self.is_inside or is_at_most(-_ENDLESS, end)):
            return None  # such as -N, which counts from the end
        if isinstance(start, int) and start < 0:
            if start < -1 and not self.is_inside:
                return None
            start = total((size, start))
        elif isinstance(start, str) and is_at_most(start, 0) and is_at_most(0, total((size, start))):
            start = total((size, start))  # x[-N:]; a model writes this only if N is not 0
        elif isinstance(start, str) and not (self.is_inside or is_at_most(0, start)):
            return None
        if isinstance(start, str) and not (self.is_inside or is_at_most(start, end)):
            return None
        length = ceil_quotient(difference(end, start), self.step)
        return max(length, 0) if isinstance(length, int) else length


class Slice(Op, frozen=True):
    spans: tuple[Span, ...]

    def infer(self, x: Fact) -> Inferred:
        shape = x.shape
        for span in self.spans:
            if shape is not None:
                shape = replace_dim(shape, span.axis, span.length(size_along(shape, span.axis)))
        return Inferred([resized(x, shape)])


class Pad(Op, frozen=True):
    """Pads each axis; negative amounts crop. `reflect` mirrors without the edge element, and `symmetric` with it."""

    amounts: tuple[tuple[Dim, Dim], ...]
    """The amounts before and after, for every axis."""
    mode: Literal["constant", "reflect", "symmetric", "edge", "wrap"] = "constant"
    value: float = 0.0

    def infer(self, x: Fact) -> Inferred:
        if x.shape is not None and len(self.amounts) != len(x.shape):
            details: Details = {"value": len(self.amounts), "expected": len(x.shape), "unit": "axes", "shape": x.shape}
            raise ShapeError(f"pads {len(self.amounts)} axes of {format_shape(x.shape)}", details=details)
        pairs = zip(with_rank(x.shape, len(self.amounts)), self.amounts, strict=True)
        return Inferred([resized(x, tuple(total((dim, *amounts)) for dim, amounts in pairs))])


class Tile(Op, frozen=True):
    repeats: tuple[Dim, ...]
    """The number of copies along every axis."""

    def infer(self, x: Fact) -> Inferred:
        if x.shape is not None and len(self.repeats) != len(x.shape):
            details: Details = {"value": len(self.repeats), "expected": len(x.shape), "unit": "values"}
            raise ShapeError(f"has {len(self.repeats)} repeats for {len(x.shape)} axes", details=details)
        pairs = zip(with_rank(x.shape, len(self.repeats)), self.repeats, strict=True)
        return Inferred([resized(x, tuple(map(product, pairs)))])


class Gather(Op, frozen=True):
    """ONNX's Gather. It also expresses an embedding, whose table is `x`."""

    axis: int = 0
    batch_axes: int = 0
    """The number of leading axes that `x` and the indices share, like TensorFlow's `batch_dims`."""

    def infer(self, x: Fact, indices: Fact) -> Inferred:
        if x.shape is None or indices.shape is None:
            return Inferred([Fact(None, x.dtype)])
        axis = axis_index(self.axis, len(x.shape))
        if not 0 <= self.batch_axes <= min(axis, len(indices.shape)):
            details: Details = {"axis": axis, "value": self.batch_axes}
            message = f"can't gather along axis {axis} with {self.batch_axes} batch axes"
            raise ShapeError(message, "invalid-attribute", details=details)
        return Inferred([Fact((*x.shape[:axis], *indices.shape[self.batch_axes :], *x.shape[axis + 1 :]), x.dtype)])


class GatherElements(Op, frozen=True):
    axis: int = 0

    def infer(self, x: Fact, indices: Fact) -> Inferred:
        return Inferred([Fact(indices.shape, x.dtype)])


class GatherND(Op, frozen=True):
    batch_axes: int = 0

    def infer(self, x: Fact, indices: Fact) -> Inferred:
        if x.shape is None or not indices.shape or not isinstance(indices.shape[-1], int):
            return Inferred([Fact(None, x.dtype)])
        taken = self.batch_axes + indices.shape[-1]
        if not 0 <= taken <= len(x.shape):
            details: Details = {"value": taken, "shape": x.shape}
            raise ShapeError(f"indexes {taken} axes of {format_shape(x.shape)}", details=details)
        return Inferred([Fact(indices.shape[:-1] + x.shape[taken:], x.dtype)])


class OneHot(Op, frozen=True):
    """`on` where the position along a new `axis` equals the index, else `off`. A negative index matches none."""

    depth: Dim
    axis: int = -1

    def infer(self, indices: Fact, off: Fact, on: Fact) -> Inferred:
        shape = indices.shape
        if shape is not None:
            axis = axis_index(self.axis, len(shape) + 1)
            shape = (*shape[:axis], self.depth, *shape[axis:])
        return Inferred([Fact(shape, on.dtype)])
