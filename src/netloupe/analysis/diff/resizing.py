"""Comparing two resizes by the positions at which they sample, since several conventions often give the same."""

from __future__ import annotations

import math
from collections.abc import Iterator

from netloupe.analysis.diff.frames import Frame
from netloupe.analysis.diff.result import Change, IncomparableError, setting_change
from netloupe.model import format_shape
from netloupe.ops import Resize

_TRIAL_SIZE = 120
_MOST_POSITIONS = 256
_ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda position: math.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: math.floor(position + 0.5),
}
_Stretch = tuple[int, int, float]
"""An axis's size before and after, and the scale that maps its coordinates."""


def resize_changes(left: Resize, right: Resize, frames: tuple[Frame, Frame]) -> Iterator[Change]:
    if left.mode != right.mode:
        yield Change("attribute", "mode", left.mode, right.mode)
        return
    if left.mode == "cubic":
        yield from setting_change("cubic coefficient", left.cubic_coefficient, right.cubic_coefficient)
        yield from setting_change("excludes outside", left.excludes_outside, right.excludes_outside)
    ours, theirs = _stretches(left, frames[0]), _stretches(right, frames[1])
    open_axes = _open_axes(left, frames[0]) | _open_axes(right, frames[1])
    for name in open_axes & (ours.keys() | theirs.keys()):  # how they sample can be compared all the same
        ours[name] = theirs[name] = ours.get(name) or theirs[name]
    if left.mode != "nearest" and any(scale < 1 for _, _, scale in ours.values()):
        yield from setting_change("antialias", left.antialias, right.antialias)
    if bool(left.sizes) != bool(right.sizes) and None in (frames[0].size(axis) for axis in left.axes):
        raise IncomparableError("one has sizes and the other has scales, and the size of the input is not known")
    if ours.keys() != theirs.keys():
        yield Change("attribute", "axes", ", ".join(ours) or "none", ", ".join(theirs) or "none")
    elif any(ours[name][0] != theirs[name][0] for name in ours):
        raise IncomparableError("the sizes of their inputs differ")
    elif any(ours[name][1] != theirs[name][1] for name in ours):
        sizes = (tuple(side[name][1] for name in ours) for side in (ours, theirs))
        yield Change("attribute", "size", format_shape(next(sizes)), format_shape(next(sizes)))
    elif any(_positions(left, ours[name]) != _positions(right, theirs[name]) for name in ours):
        yield from _convention_changes(left, right)
    if open_axes:
        raise IncomparableError("the size of its result is not known")


def _open_axes(op: Resize, frame: Frame) -> set[str]:
    sizes = zip(op.axes, op.sizes, strict=False)
    return {frame.name(axis) for axis, size in sizes if not isinstance(size, int)} - {"n", "c"}


def _convention_changes(left: Resize, right: Resize) -> Iterator[Change]:
    if left.coordinates != right.coordinates:
        yield Change("attribute", "coordinates", left.coordinates, right.coordinates)
    elif left.mode == "nearest" and left.nearest_rounding != right.nearest_rounding:
        yield Change("attribute", "rounding", left.nearest_rounding, right.nearest_rounding)
    else:
        yield from setting_change("scales", left.scales or "from the sizes", right.scales or "from the sizes")


def _stretches(op: Resize, frame: Frame) -> dict[str, _Stretch]:
    """By the name of each axis that changes to a known size."""
    stretches = {}
    for index, axis in enumerate(op.axes):
        size = frame.size(axis)
        before = size if isinstance(size, int) and size else _TRIAL_SIZE
        after = op.sizes[index] if op.sizes else int(before * op.scales[index] + 1e-4)
        if not isinstance(after, int):
            continue
        scale = after / before if op.sizes else op.scales[index]
        if after and scale != 1:
            stretches[frame.name(axis)] = before, after, scale
    return stretches


def _positions(op: Resize, stretch: _Stretch) -> list[float]:
    """In the input, of the first outputs and the last."""
    before, after, scale = stretch
    positions = []
    for index in (*range(min(after, _MOST_POSITIONS)), after - 1):
        position = (index + 0.5) / scale - 0.5
        if op.coordinates == "asymmetric":
            position = index / scale
        elif op.coordinates == "align_corners":
            position = index * (before - 1) / max(after - 1, 1)
        elif op.coordinates == "half_pixel_symmetric":
            position += (before - after / scale) / 2
        elif op.coordinates == "pytorch_half_pixel" and after == 1:
            position = 0
        position = round(position if op.mode == "cubic" else min(max(position, 0), before - 1), 3)
        positions.append(_ROUNDINGS[op.nearest_rounding](position) if op.mode == "nearest" else position)
    return positions
