"""Element maps: which element of a source tensor ends up at each position after reshapes, transposes and slices."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from netloupe import ops
from netloupe.analysis.diff.elements.moves import BasicMove, Sizes, Take, basic_moves
from netloupe.analysis.diff.result import IncomparableError

_MAX_LISTED_POSITIONS = 2**20


class Stride(NamedTuple):
    """A run of `size` positions whose elements lie `step` apart in the source, or else at the listed offsets."""

    size: int
    step: int
    offsets: tuple[int, ...] = ()


Strides = tuple[Stride, ...]
"""The strides of one axis, like nested loops, the outermost first."""


class ElementMap(NamedTuple):
    """Like the strides of a NumPy view, except that an axis may have several, as after flattening a transpose."""

    axes: tuple[Strides, ...]
    offset: int = 0
    source: ElementMap | None = None
    """If strides can't express a reshape, they index the elements of this intermediate map instead of the source."""

    @staticmethod
    def identity(shape: Sizes) -> ElementMap:
        return ElementMap((merged([Stride(math.prod(shape), 1)]),)).reshaped(shape)

    @property
    def shape(self) -> Sizes:
        return tuple(math.prod(stride.size for stride in strides) for strides in self.axes)

    def flattened(self) -> ElementMap:
        return self._replace(axes=(merged(stride for strides in self.axes for stride in strides),))

    def reshaped(self, shape: Sizes) -> ElementMap:
        flat = self.flattened()
        left, axes = list(flat.axes[0]), []
        for size in reversed(shape):
            taken: list[Stride] = []
            while size > 1:
                inner = left.pop()
                if size % inner.size:
                    if inner.size % size or inner.offsets:
                        return ElementMap.identity(shape)._replace(source=flat)
                    left.append(Stride(inner.size // size, inner.step * size))
                    inner = Stride(size, inner.step)
                taken.insert(0, inner)
                size //= inner.size
            axes.append(tuple(taken))
        return self._replace(axes=tuple(reversed(axes)))

    def moved(self, move: BasicMove) -> ElementMap:
        if isinstance(move, Take):
            return self._taken(move.axis, move.indices)
        if isinstance(move, ops.Transpose):
            return self._replace(axes=tuple(self.axes[axis] for axis in move.order))
        shape = cast("Sizes", move.shape)
        if isinstance(move, ops.Reshape):
            return self.reshaped(shape)
        pairs = zip(self.axes, shape, strict=True)
        return self._replace(axes=tuple(strides or merged([Stride(size, 0)]) for strides, size in pairs))

    def _taken(self, axis: int, indices: Sequence[int]) -> ElementMap:
        strides = self.axes[axis]
        if len(strides) == 1 and not strides[0].offsets and isinstance(indices, range):
            step = strides[0].step
            first, taken = indices.start * step, merged([Stride(len(indices), indices.step * step)])
        else:
            if len(indices) > _MAX_LISTED_POSITIONS:
                raise IncomparableError("it picks too many elements to follow them")
            offsets = [_offset(strides, index) for index in indices]
            first, taken = offsets[0], as_strides([offset - offsets[0] for offset in offsets])
        return self._replace(axes=(*self.axes[:axis], taken, *self.axes[axis + 1 :]), offset=self.offset + first)


@functools.lru_cache(maxsize=1024)
def after_move(start: ElementMap, op: ops.Op, output: int, shape: Sizes) -> ElementMap:
    """The map of one output of an operation that only moves elements. `shape` is that output's."""
    return functools.reduce(ElementMap.moved, basic_moves(op, output, start.shape, shape), start)


def merged(strides: Iterable[Stride]) -> Strides:
    """Merges contiguous strides, so that equal orders of elements always have equal strides."""
    result: list[Stride] = []
    for stride in strides:
        if stride.size == 1:
            continue
        if result and not (result[-1].offsets or stride.offsets) and result[-1].step == stride.size * stride.step:
            result[-1] = Stride(result[-1].size * stride.size, stride.step)
        else:
            result.append(stride)
    return tuple(result)


def cut(stride: Stride, bounds: Iterable[int]) -> list[Stride]:
    """Splits a stride into nested strides, with a cut at each of the ascending steps in `bounds` that divides it."""
    pieces: list[Stride] = []
    for bound in bounds if stride.step else ():
        size, rest = divmod(bound, abs(stride.step))
        if not rest and 1 < size < stride.size and stride.size % size == 0:
            pieces.insert(0, Stride(size, stride.step))
            stride = Stride(stride.size // size, stride.step * size)
    return [stride, *pieces]


def positions_by_axis(elements: ElementMap, source: Sizes, most: int) -> dict[int, tuple[list[int], int]]:
    """For each source axis longer than 1, in the result's order: the first `most` indices taken, and their count."""
    steps = [math.prod(source[axis + 1 :]) for axis in range(len(source))]
    found: dict[int, list[Stride]] = {}
    for stride in (piece for each in elements.flattened().axes[0] for piece in cut(each, steps[::-1])):
        if reach := abs(stride.step) or max(map(abs, stride.offsets), default=0):
            found.setdefault(next(axis for axis, step in enumerate(steps) if reach >= step), []).append(stride)
    positions = {}
    for axis in dict.fromkeys([*found, *(axis for axis, size in enumerate(source) if size > 1)]):
        strides = tuple(found.get(axis, ()))
        count = math.prod(stride.size for stride in strides)
        offsets = (elements.offset + _offset(strides, index) for index in range(min(count, most)))
        positions[axis] = [offset // steps[axis] % source[axis] for offset in offsets], count
    return positions


def _offset(strides: Strides, index: int) -> int:
    offset = 0
    for stride in reversed(strides):
        index, position = divmod(index, stride.size)
        offset += stride.offsets[position] if stride.offsets else position * stride.step
    return offset


def as_strides(offsets: Sequence[int]) -> Strides:
    """The strides that produce these offsets, which must start at 0."""
    strides: list[Stride] = []
    while len(offsets) > 1:
        step = offsets[1]
        breaks = (index for index in range(1, len(offsets)) if offsets[index] - offsets[index - 1] != step)
        size = math.gcd(len(offsets), *breaks)
        if size == 1:
            return Stride(len(offsets), 0, tuple(offsets)), *strides
        strides.insert(0, Stride(size, step))
        offsets = offsets[::size]
    return tuple(strides)
