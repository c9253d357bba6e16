"""Telling which axis of one model's value is which of another's, whatever their layouts and batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Dim, Fact, Shape
from netloupe.ops.dims import differs

_Pairs = list[tuple[int, int]]
"""Axes on the left, each with its counterpart on the right."""


class Frame(NamedTuple):
    """A value's axes, under the names that they share with their counterparts."""

    names: tuple[str, ...]
    sizes: Shape
    """Where only the other model knows one, that is taken."""

    def name(self, axis: int) -> str:
        return self.names[axis % len(self.names)] if self.names else str(axis)

    def along(self, axis: int, setting: object) -> str:
        name = self.name(axis)
        return f"{setting} along {name if name.isalpha() else f'axis {name}'}"

    def size(self, axis: int) -> Dim:
        return self.sizes[axis % len(self.sizes)] if self.sizes else 1

    @property
    def order(self) -> list[str]:
        """Of the axes along which there is more than one element."""
        return [name for name, size in zip(self.names, self.sizes, strict=True) if size != 1 and name != "n"]


def frames_of(left: Fact, right: Fact) -> list[tuple[Frame, Frame]]:
    """More than one pair where the sizes and letters leave it open whether the channels have moved."""
    if left.shape is None or right.shape is None:
        raise IncomparableError("the shape of its input is not known")
    by_letter = _by_letter(left, right)
    if by_letter and _fits(by_letter, left, right):
        return [_frames(by_letter, left, right)]
    in_order = [pairs for pairs in _in_order(left.shape, right.shape) if _fits(pairs, left, right)][:1]
    moved = [pairs for pairs in _with_channels_moved(left, right, not in_order) if _fits(pairs, left, right)]
    if possible := in_order + moved or ([by_letter] if by_letter else []):
        return [_frames(pairs, left, right) for pairs in possible]
    return [_frames(_likeliest(left, right), left, right)]


def _likeliest(left: Fact, right: Fact) -> _Pairs:
    """For models that are made for different input sizes: the pairing under which most sizes still agree."""
    ours, theirs = left.shape or (), right.shape or ()
    options = [_from_the_end(ours, theirs), *_with_channels_moved(left, right, True)]
    scores = [sum(ours[a] == theirs[b] not in (1, None) for a, b in pairs) for pairs in options]
    if abs(len(ours) - len(theirs)) > 1 or scores.count(max(scores)) > 1:
        raise IncomparableError("the axes of their inputs can't be matched")
    return options[scores.index(max(scores))]


def _by_letter(left: Fact, right: Fact) -> _Pairs:
    if set(left.axes) - {"n"} != set(right.axes) - {"n"}:
        return []
    return [(axis, right.axes.index(letter)) for axis, letter in enumerate(left.axes) if letter in right.axes]


def _from_the_end(left: Shape, right: Shape) -> _Pairs:
    return list(zip(reversed(range(len(left))), reversed(range(len(right))), strict=False))[::-1]


def _in_order(left: Shape, right: Shape) -> Iterator[_Pairs]:
    yield _from_the_end(left, right)
    ours, theirs = ([axis for axis, size in enumerate(shape) if size != 1] for shape in (left, right))
    if len(ours) == len(theirs):
        yield list(zip(ours, theirs, strict=True))


def _with_channels_moved(left: Fact, right: Fact, is_last_resort: bool) -> Iterator[_Pairs]:
    """One side has its channels last, and the other has them before the spatial axes."""
    pairs = _from_the_end(left.shape or (), right.shape or ())
    has_batch = len(left.shape or ()) == len(right.shape or ())
    batch, rest = pairs[:has_batch], pairs[has_batch:]
    ours, theirs = [pair[0] for pair in rest], [pair[1] for pair in rest]
    if is_last_resort or (left.axes.endswith("c") and not right.axes):
        yield batch + list(zip(ours[-1:] + ours[:-1], theirs, strict=True))
    if is_last_resort or (right.axes.endswith("c") and not left.axes):
        yield batch + list(zip(ours, theirs[-1:] + theirs[:-1], strict=True))


def _fits(pairs: _Pairs, left: Fact, right: Fact) -> bool:
    """An axis may lack a counterpart only if it is the batch, or has one element."""
    ours, theirs = left.shape or (), right.shape or ()
    for side, shape in enumerate((ours, theirs)):
        paired = {pair[side] for pair in pairs}
        if any(size != 1 for axis, size in enumerate(shape) if axis and axis not in paired):
            return False
    return not any(differs(ours[a], theirs[b]) for a, b in pairs)


def _frames(pairs: _Pairs, left: Fact, right: Fact) -> tuple[Frame, Frame]:
    """The side with letters gives the names; without any, the one with more axes gives its positions."""
    if (bool(right.axes), len(right.shape or ())) > (bool(left.axes), len(left.shape or ())):
        theirs, ours = _frames([(b, a) for a, b in pairs], right, left)
        return ours, theirs
    sizes, other_sizes = list(left.shape or ()), list(right.shape or ())
    names = list(left.axes) or [str(axis) for axis in range(len(sizes))]
    other_names = [f"{axis}'" if axis else "n" for axis in range(len(other_sizes))]
    if not left.axes and names and all(a for a, _ in pairs):
        names[0] = "n"
    for a, b in pairs:
        other_names[b] = names[a]
        sizes[a], other_sizes[b] = known_size(sizes[a], other_sizes[b]), known_size(other_sizes[b], sizes[a])
    return Frame(tuple(names), tuple(sizes)), Frame(tuple(other_names), tuple(other_sizes))


def known_size(own: Dim, other: Dim) -> int | None:
    """A model that leaves a size open is compared at the size that the other one is made for."""
    return own if isinstance(own, int) else other if isinstance(other, int) else None
