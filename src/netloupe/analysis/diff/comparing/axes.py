"""The axes of two matched operands, and how the alignment carries over to the results."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from netloupe.analysis.diff.comparing.groups import UNKNOWN_AXES
from netloupe.analysis.diff.comparing.settings import axis_name
from netloupe.analysis.diff.elements.alignment import IDENTITY, Alignment, Part, Shapes, aligned, by_order, flat
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Fact


class MisalignedError(Exception):
    """The preceding moves have left an operation's operands in a layout that does not correspond between the models."""


class OperandAxes:
    """How the axes of a left and a right operand correspond. Raises IncomparableError if that is not known."""

    def __init__(self, alignment: Alignment | None, left: Fact, right: Fact) -> None:
        if alignment is None or left.shape is None or right.shape is None:
            raise IncomparableError(UNKNOWN_AXES)
        ranks = (len(right.shape),) * 2 if alignment == IDENTITY else (len(alignment.left), len(alignment.right))
        if ranks != (len(left.shape), len(right.shape)):
            raise IncomparableError(UNKNOWN_AXES)
        self.facts = left, right
        self.shapes: Shapes = left.shape, right.shape
        self.parts = alignment.spelled_out(self.shapes)

    def parts_of(self, side: int, axes: Iterable[int]) -> list[Part]:
        return flat(self.parts[side][axis] for axis in self._counted(side, axes))

    def paired(self, left: Sequence[int], right: Sequence[int]) -> list[tuple[int, int]] | None:
        """Pairs each of the `left` axes with its equivalent among the `right` axes. `None` if the two sets differ."""
        ours, theirs = self._counted(0, left), self._counted(1, right)
        pairs = []
        for axis in ours:
            twin = next((other for other in theirs if self.parts.right[other] == self.parts.left[axis]), None)
            if twin is None:
                return None
            theirs.remove(twin)
            pairs.append((axis, twin))
        return None if theirs else pairs

    def names(self, side: int, axes: Iterable[int]) -> list[str]:
        """Names one side's axes for a report. Shared axes get the left's names, unless only the right has letters."""
        naming = int(bool(self.facts[1].axes) and not self.facts[0].axes)
        names = []
        for axis in self._counted(side, axes):
            parts = self.parts[side][axis]
            is_shared = side != naming and parts and parts in self.parts[naming]
            owner, index = (naming, self.parts[naming].index(parts)) if is_shared else (side, axis)
            names.append(axis_name(self.facts[owner], index))
        return names

    def change_of_axes(self, left: Sequence[int], right: Sequence[int]) -> Change:
        texts = [", ".join(self.names(side, axes)) or "none" for side, axes in enumerate((left, right))]
        sizes = [self._size(side, axes) for side, axes in enumerate((left, right))]
        detail = f"over {sizes[0]} elements, then {sizes[1]}" if texts[0] == texts[1] else ""
        return Change("attribute", "axis" if len(left) == len(right) == 1 else "axes", texts[0], texts[1], detail)

    def with_resized(self, pairs: Iterable[tuple[int, int]], results: Shapes) -> Alignment | None:
        """The alignment of the results of an operation that changes the sizes of these pairs of axes."""
        left, right = list(self.parts.left), list(self.parts.right)
        for ours, theirs in pairs:
            left[ours] = right[theirs] = (Part(("new", ours)),)
        return aligned(left, right, results)

    def without(self, left: Iterable[int], right: Iterable[int], keep: Sequence[bool]) -> list[list[tuple[Part, ...]]]:
        """Each side's parts after these axes are reduced: removed or, where `keep` says so, kept with size 1."""
        sides = []
        for side, axes in enumerate((left, right)):
            gone = self._counted(side, axes)
            listed = enumerate(self.parts[side])
            sides.append([() if axis in gone else parts for axis, parts in listed if keep[side] or axis not in gone])
        return sides

    def as_on_left(self, constant: Constant) -> Constant:
        """Rearranges a constant that broadcasts against the right operand to broadcast against the left one."""
        if constant.size == 1:
            return constant.reshaped(())
        rank = len(self.shapes[1])
        sizes = (1,) * (rank - len(constant.sizes)) + constant.sizes
        pieces: dict[Part, int] = {}
        for parts, size in zip(self.parts.right, sizes[-rank:] if rank else (), strict=True):
            pieces.update((part, 1 if size == 1 else part.size or size) for part in parts)
        order = flat(self.parts.left)
        split = constant.reshaped(list(pieces.values())).transposed([list(pieces).index(part) for part in order])
        for parts in self.parts.left:
            if any(pieces[part] > 1 for part in parts):
                pieces.update((part, part.size or pieces[part]) for part in parts)
        merged = [math.prod(pieces[part] for part in parts) for parts in self.parts.left]
        return split.expanded([pieces[part] for part in order]).reshaped(merged)

    def _counted(self, side: int, axes: Iterable[int]) -> list[int]:
        rank = len(self.shapes[side])
        counted = [axis % rank for axis in axes if -rank <= axis < rank]
        return list(dict.fromkeys(counted))

    def _size(self, side: int, axes: Iterable[int]) -> str:
        sizes = known_sizes(tuple(self.shapes[side][axis] for axis in self._counted(side, axes)))
        return "?" if sizes is None else f"{math.prod(sizes):,}"


def shapes_of(left: Fact, right: Fact) -> Shapes:
    if left.shape is None or right.shape is None:
        raise IncomparableError(UNKNOWN_AXES)
    return left.shape, right.shape


def in_order(left: Fact, right: Fact) -> Alignment | None:
    """The alignment of two results that hold their elements in the same order."""
    ours, theirs = known_sizes(left.shape), known_sizes(right.shape)
    if left.shape == right.shape:
        return IDENTITY
    return by_order(ours, theirs) if ours and theirs and math.prod(ours) == math.prod(theirs) else None


def broadcast_alignment(operands: Sequence[OperandAxes], results: Shapes) -> Alignment:
    """The alignment of an elementwise operation's results. Raises MisalignedError if those of its operands conflict."""

    def padded(operand: OperandAxes) -> list[list[tuple[Part, ...]]]:
        return [
            [()] * (len(shape) - len(axes)) + list(axes) for axes, shape in zip(operand.parts, results, strict=True)
        ]

    combined: list[list[tuple[Part, ...]]] = [[()] * len(shape) for shape in results]
    for number, operand in sorted(enumerate(operands), key=lambda each: -len(list(filter(None, each[1].parts.left)))):
        for own, axes in zip(combined, padded(operand), strict=True):
            for axis, parts in enumerate(axes):
                own[axis] = own[axis] or tuple(Part((number, part.key), part.size) for part in parts)
    alignment = aligned(combined[0], combined[1], results)
    for operand in operands:
        sides = padded(operand)
        used = [
            [whole if parts else () for whole, parts in zip(*each, strict=True)]
            for each in zip(combined, sides, strict=True)
        ]
        if alignment is None or aligned(used[0], used[1], results) != aligned(sides[0], sides[1], results):
            raise MisalignedError
    assert alignment is not None
    return alignment
