"""How the axes of two tensors correspond, when they hold the same elements in different layouts."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from netloupe.analysis.diff.elements.maps import ElementMap, Stride, cut, merged
from netloupe.analysis.diff.elements.moves import Sizes
from netloupe.analysis.diff.pairs import Rearrangement
from netloupe.model import Shape

Shapes = tuple[Shape, Shape]


class Part(NamedTuple):
    """A sub-axis that both tensors have. In each tensor it is either a whole axis or flattened together with others."""

    key: Hashable
    size: int = 0
    """The sub-axis's length, or 0 if it is a whole axis on both sides, so that the alignment holds for any size."""


Axes = Sequence[tuple[Part, ...]]


class Alignment(NamedTuple):
    """How two tensors' axes correspond: the `Part`s of each axis of each tensor. An axis of size 1 has none."""

    left: tuple[tuple[Part, ...], ...]
    right: tuple[tuple[Part, ...], ...]

    def spelled_out(self, shapes: Shapes) -> Alignment:
        """The same alignment with its parts listed explicitly, which `IDENTITY` leaves out."""
        if self != IDENTITY:
            return self
        axes = tuple(() if a == b == 1 else (Part(i),) for i, (a, b) in enumerate(zip(*shapes, strict=True)))
        return Alignment(axes, axes)

    @property
    def keeps_order(self) -> bool:
        """Whether one tensor is just the other reshaped."""
        return flat(self.left) == flat(self.right)

    def part_sizes(self, left_shape: Sizes) -> dict[Part, int]:
        """The size of each part, in the left's order. Call `spelled_out` first if the alignment may be `IDENTITY`."""
        return {part: part.size or size for parts, size in zip(self.left, left_shape, strict=True) for part in parts}

    def right_map(self, left_shape: Sizes, right_shape: Sizes) -> ElementMap | None:
        """Where the right's elements lie in the left tensor; `None` if the sizes differ."""
        if self == IDENTITY:
            return ElementMap.identity(left_shape) if left_shape == right_shape else None
        strides, step = {}, 1
        for part, size in reversed(self.part_sizes(left_shape).items()):
            strides[part], step = Stride(size, step), step * size
        result = ElementMap(tuple(merged(strides[part] for part in parts) for parts in self.right))
        return result if result.shape == right_shape and step == math.prod(left_shape) else None

    def rearrangement(self, left_shape: Sizes) -> Rearrangement | None:
        """The reshape and transpose that turn the left tensor into the right. `None` if a reshape is enough."""
        if self.keeps_order:
            return None
        sizes = self.part_sizes(left_shape)
        return Rearrangement(tuple(sizes.values()), tuple(map(list(sizes).index, flat(self.right))))


IDENTITY = Alignment((), ())
"""The alignment in which axes correspond by position, whatever their number and sizes."""


def flat(axes: Iterable[tuple[Part, ...]]) -> list[Part]:
    return [part for parts in axes for part in parts]


def aligned(left: Axes, right: Axes, shapes: Shapes) -> Alignment | None:
    """Builds an alignment in canonical form, so that alignments can be compared. `None` if the sides' parts differ."""
    if set(flat(left)) != set(flat(right)):
        return None
    sizes = [
        {parts[0]: size for parts, size in zip(axes, shape, strict=True) if len(parts) == 1}
        for axes, shape in zip((left, right), shapes, strict=True)
    ]
    neighbours = set.intersection(*({p for parts in axes for p in itertools.pairwise(parts)} for axes in (left, right)))
    joined: dict[Part, int] = {}
    for parts in left:
        for previous, part in zip((None, *parts), parts, strict=False):
            if (previous, part) in neighbours:
                joined[next(reversed(joined))] *= part.size
            elif not sizes[0].get(part) == sizes[1].get(part) == 1:
                joined[part] = part.size
    kept = [[tuple(part for part in parts if part in joined) for parts in axes] for axes in (left, right)]
    whole = set.intersection(*({parts[0] for parts in axes if len(parts) == 1} for axes in kept))
    renamed = {part: Part(key, 0 if part in whole else size) for key, (part, size) in enumerate(joined.items())}
    ours, theirs = (tuple(tuple(renamed[part] for part in parts) for parts in axes) for axes in kept)
    return IDENTITY if ours == theirs else Alignment(ours, theirs)


def by_axes(pairs: Iterable[tuple[int, int]], shapes: Shapes) -> Alignment | None:
    """The alignment that pairs these axes. `None` if an unpaired axis is known to be longer than 1."""
    sides: list[list[tuple[Part, ...]]] = [[()] * len(shape) for shape in shapes]
    for ours, theirs in pairs:
        sides[0][ours] = sides[1][theirs] = (Part(ours),)
    for axes, shape in zip(sides, shapes, strict=True):
        if any(not parts and isinstance(size, int) and size != 1 for parts, size in zip(axes, shape, strict=True)):
            return None
    return aligned(sides[0], sides[1], shapes)


def is_conventional(alignment: Alignment, channels_last: Sequence[bool]) -> bool:
    """Whether an alignment keeps the order of elements, or only converts between channels-first and channels-last."""
    if alignment.keeps_order or channels_last[0] == channels_last[1]:
        return alignment.keeps_order
    first, last = alignment[:: -1 if channels_last[0] else 1]
    axis = int(len(first) >= len(last))
    return flat([*first[:axis], *first[axis + 1 :], *first[axis : axis + 1]]) == flat(last)


def by_order(left: Sizes, right: Sizes) -> Alignment | None:
    """The alignment of two shapes that hold the same elements in the same order."""
    return _by_strides(ElementMap.identity(left), ElementMap.identity(right))


@functools.lru_cache(maxsize=1024)
def by_maps(left: ElementMap, right: ElementMap) -> Alignment | None:
    """The alignment of two views of one source. `None` unless reshaping and transposing makes them equal."""
    if left.flattened() == right.flattened():
        return by_order(left.shape, right.shape)
    return _by_strides(left, right) if left[1:] == right[1:] else None


def _by_strides(left: ElementMap, right: ElementMap) -> Alignment | None:
    strides = [stride for side in (left, right) for axis in side.axes for stride in axis]
    bounds = sorted({abs(stride.step) * count for stride in strides for count in (1, stride.size)})
    sides = []
    for side in (left, right):
        repeats: dict[Stride, int] = {}
        axes = []
        for axis in side.axes:
            parts = []
            for stride in (piece for whole in axis for piece in cut(whole, bounds)):
                repeats[stride] = repeats.get(stride, 0) + 1
                parts.append(Part((stride, repeats[stride]), stride.size))
            axes.append(tuple(parts))
        sides.append(axes)
    return aligned(sides[0], sides[1], (left.shape, right.shape))
