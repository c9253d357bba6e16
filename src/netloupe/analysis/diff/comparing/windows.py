"""Comparing two convolutions or poolings by the elements that their windows cover, however the padding is stated."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from netloupe.analysis.diff.comparing.settings import setting_change
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Dim, Shape, format_shape
from netloupe.ops import Conv, ConvTranspose, Pad, Pool, ShapeError, Window
from netloupe.ops.dims import differs
from netloupe.ops.shapes import spatial_indices

Sliding = Conv | ConvTranspose | Pool
_MAX_TRIALS = 8
_LOWEST = -3e38


class _Axis(NamedTuple):
    position: int
    window: Window
    size: Dim
    """The input's size, before any padding."""
    added: tuple[int, int] = (0, 0)
    """The padding that a separate Pad before the layer adds at each end."""
    output_padding: int = 0


class _Coverage(NamedTuple):
    """Where the windows lie along one axis, for a given input size."""

    padding: int
    """The padding before the first element. The padding after the last one matters only through `outputs`."""
    outputs: int
    counted: tuple[int, int]
    """The padding at each end that an average counts."""


def _size_changes(left: Sequence[Window], right: Sequence[Window]) -> Iterator[Change]:
    for name in ("kernel", "stride", "dilation"):
        a, b = (tuple(getattr(window, name) for window in side) for side in (left, right))
        # Dilation has no effect on a kernel of size 1.
        if any(x != y and (name != "dilation" or w.kernel > 1) for x, y, w in zip(a, b, left, strict=True)):
            yield Change("attribute", name, format_shape(a), format_shape(b))


def _padding_text(windows: Sequence[Window]) -> str:
    pads = ((window.pad_before, window.pad_after) for window in windows)
    if any(window.same for window in windows):
        return "same"
    return ", ".join(str(before) if before == after else f"{before}+{after}" for before, after in pads)


class Windows:
    """The sliding windows of a convolution or a pooling, together with any Pad directly before it."""

    def __init__(self, op: Sliding, pad: Pad | None, shape: Shape, is_never_negative: bool) -> None:
        """`shape` is the input's shape, before any padding."""
        self.op = op
        self.pad = pad
        self.shape = shape
        self.is_never_negative = is_never_negative
        """Whether the input is never negative, in which case max pooling may be padded with zeros."""
        extras = (op.output_padding if isinstance(op, ConvTranspose) else ()) or (0,) * len(op.windows)
        self.axes = []
        for window, index, extra in zip(op.windows, spatial_indices(op.layout), extras, strict=False):
            before, after = (int(amount or 0) for amount in (self.pad.amounts[index] if self.pad else (0, 0)))
            self.axes.append(_Axis(index, window, shape[index], (before, after), extra))

    def axes_beside(self, other: Windows) -> list[_Axis]:
        """The axes to compare with `other`, without the extra axes of size 1 that a format without 1-D windows adds."""
        if len(self.axes) <= len(other.axes):
            return self.axes
        idle = [a for a in self.axes if a.size == 1 and a.window.kernel == 1 and not self._is_padded(a)]
        spare = idle[: len(self.axes) - len(other.axes)]
        return [axis for axis in self.axes if axis not in spare]

    def _is_padded(self, axis: _Axis) -> bool:
        window = axis.window
        grows = isinstance(self.op, ConvTranspose) and (axis.output_padding or (window.same and window.stride > 1))
        return bool(window.pad_before or window.pad_after or any(axis.added) or grows)

    @property
    def filling(self) -> str | float:
        """What the padding is filled with: a number, or the name of a mode such as "reflect"."""
        own = self.op.pad_value if isinstance(self.op, Conv) else 0.0
        own = -math.inf if isinstance(self.op, Pool) and self.op.function == "max" else own
        if self.pad is None:
            return own
        added: str | float = -math.inf if self.pad.value < _LOWEST else self.pad.value
        added = added if self.pad.mode == "constant" else self.pad.mode
        has_own = any(axis.window.pad_before or axis.window.pad_after or axis.window.same for axis in self.axes)
        return f"{added}, then {own}" if has_own and added != own else added

    def coverage(self, axis: _Axis, size: int) -> _Coverage:
        op, (before, after) = self.op, axis.added
        if isinstance(op, ConvTranspose):
            count = int(axis.window.transposed_size(size, axis.output_padding) or 0)
            return _Coverage(axis.window.with_explicit_padding(count).pad_before, count, (0, 0))
        window = axis.window.with_explicit_padding(size + before + after)
        count, padding = int(window.output_size(size + before + after) or 0), before + window.pad_before
        if not isinstance(op, Pool) or op.function != "average":
            return _Coverage(padding, count, (0, 0))
        overhang = max((count - 1) * window.stride + window.reach - padding - size, 0)
        limit = {"input": after, "padded": after + window.pad_after, "kernel": overhang}[op.divisor]
        return _Coverage(padding, count, (before if op.divisor == "input" else padding, min(overhang, limit)))

    def reads_padding(self) -> bool:
        for axis in self.axes:
            if not isinstance(axis.size, int) or isinstance(self.op, ConvTranspose):
                return not isinstance(self.op, ConvTranspose)
            padding, outputs, _ = self.coverage(axis, axis.size)
            if padding > 0 or (outputs - 1) * axis.window.stride + axis.window.reach - padding > axis.size:
                return True
        return False

    def shown_windows(self) -> list[Window]:
        """The windows for a report, with the Pad's padding included, and with "same" resolved where sizes are known."""
        windows = []
        for _, window, size, (before, after), _ in self.axes:
            size = None if isinstance(self.op, ConvTranspose) or not isinstance(size, int) else size + before + after
            own = window.with_explicit_padding(size)
            windows.append(replace(own, pad_before=own.pad_before + before, pad_after=own.pad_after + after))
        return windows


def window_changes(left: Windows, right: Windows, sizes_are_free: bool) -> Iterator[Change]:
    """The differences between two sets of windows. With `sizes_are_free`, they must agree for any input size."""
    ours, theirs = left.axes_beside(right), right.axes_beside(left)
    if len(ours) != len(theirs):
        yield Change("attribute", "kernel", *(format_shape(tuple(a.window.kernel for a in s)) for s in (ours, theirs)))
        return
    resized = list(_size_changes(*([axis.window for axis in side] for side in (ours, theirs))))
    yield from resized
    try:
        trials = [_trials(left, right, a, b, sizes_are_free) for a, b in zip(ours, theirs, strict=True)]
    except ShapeError:
        raise IncomparableError("a window does not fit the other model's input") from None
    is_moved, is_recounted, is_divided_otherwise = (
        any(all(a[part] != b[part] for a, b in axis) for axis in trials) for part in range(len(_Coverage._fields))
    )
    paddings = _padding_text(left.shown_windows()), _padding_text(right.shown_windows())
    if any(differs(a.size, b.size) for a, b in zip(ours, theirs, strict=True)) and (is_moved or is_recounted):
        raise IncomparableError("their padding may follow from the sizes of their inputs, which differ")
    if is_moved or (is_recounted and paddings[0] != paddings[1]):
        yield Change("attribute", "padding", *paddings)
    elif is_recounted and not resized:
        yield from _end_changes(left, right)
    elif is_divided_otherwise and not resized:
        yield Change("attribute", "divisor", _divisor_text(left), _divisor_text(right))
    elif not resized and any(a != b for axis in trials for a, b in axis):
        raise IncomparableError("their windows agree for some input sizes only, and no size is known")
    if all(side.reads_padding() for side in (left, right)):
        yield from _filling_changes(left, right)


def _trials(
    left: Windows, right: Windows, ours: _Axis, theirs: _Axis, is_free: bool
) -> list[tuple[_Coverage, _Coverage]]:
    """Both sides' coverage at the known input size or, without one, at a size for each remainder of the stride."""
    size = next((size for size in (ours.size, theirs.size) if isinstance(size, int) and not is_free), None)
    stride = ours.window.stride
    ample = (ours.window.reach + theirs.window.reach) * stride
    sizes = range(ample, ample + min(stride, _MAX_TRIALS)) if size is None else [size]
    return [(left.coverage(ours, each), right.coverage(theirs, each)) for each in sizes]


def _end_changes(left: Windows, right: Windows) -> Iterator[Change]:
    if isinstance(left.op, ConvTranspose):
        extras = (tuple(axis.output_padding for axis in side.axes) for side in (left, right))
        yield Change("attribute", "output padding", format_shape(next(extras)), format_shape(next(extras)))
    else:
        yield Change("attribute", "rounding", left.op.windows[-1].rounding, right.op.windows[-1].rounding)


def _divisor_text(side: Windows) -> str:
    divisor = side.op.divisor if isinstance(side.op, Pool) else "input"
    if divisor == "kernel":
        return "the whole window"
    return "with padding" if divisor == "padded" or side.pad else "without padding"


def _filling_changes(left: Windows, right: Windows) -> Iterator[Change]:
    if {left.filling, right.filling} == {-math.inf, 0.0} and (left.is_never_negative or right.is_never_negative):
        return
    is_mode = any(isinstance(side.filling, str) for side in (left, right))
    yield from setting_change("pad mode" if is_mode else "pad value", left.filling, right.filling)
