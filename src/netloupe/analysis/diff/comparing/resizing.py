"""Comparing two resizes by the positions at which they sample, since several conventions often give the same."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from netloupe.analysis.diff.comparing.settings import setting_change
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Shape, format_shape
from netloupe.ops import Resize

_MAX_POSITIONS = 4096
_ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda position: math.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: math.floor(position + 0.5),
}


class Stretch(NamedTuple):
    """Of one axis."""

    before: int
    after: int
    scale: float
    """It maps the coordinates."""


def stretches(op: Resize, before: Shape, after: Shape) -> dict[int, Stretch]:
    """By each axis that it changes."""
    found = {}
    for index, axis in enumerate(op.axes):
        old, new = before[axis], after[axis]
        if old == new and old is not None and (op.sizes or op.scales[index] == 1):
            continue
        if not (isinstance(old, int) and isinstance(new, int) and old and new):
            raise IncomparableError("the sizes of their inputs are not known")
        found[axis % len(before)] = Stretch(old, new, new / old if op.sizes else op.scales[index])
    return found


def resize_changes(left: Resize, right: Resize, axes: list[tuple[Stretch, Stretch]]) -> Iterator[Change]:
    """`axes` has the two stretches of each axis."""
    if any(a.before != b.before for a, b in axes):
        raise IncomparableError("the sizes of their inputs differ")
    if any(a.after != b.after for a, b in axes):
        yield Change("attribute", "size", *(format_shape(tuple(pair[side].after for pair in axes)) for side in (0, 1)))
    elif left.mode != right.mode:
        yield Change("attribute", "mode", left.mode, right.mode)
    elif any(_positions(left, a) != _positions(right, b) for a, b in axes):
        if left.coordinates != right.coordinates:
            yield Change("attribute", "coordinates", left.coordinates, right.coordinates)
        elif left.mode == "nearest" and left.nearest_rounding != right.nearest_rounding:
            yield Change("attribute", "rounding", left.nearest_rounding, right.nearest_rounding)
        else:
            yield Change("attribute", "scales", *(", ".join(f"{p[side].scale:.7g}" for p in axes) for side in (0, 1)))
    if left.mode == right.mode == "cubic":
        yield from setting_change("cubic coefficient", left.cubic_coefficient, right.cubic_coefficient)
        yield from setting_change("excludes outside", left.excludes_outside, right.excludes_outside)
    if left.mode == right.mode != "nearest" and any(a.scale < 1 for a, _ in axes):
        yield from setting_change("antialias", left.antialias, right.antialias)


def _positions(op: Resize, stretch: Stretch) -> list[float]:
    """In the input, of the first outputs and the last."""
    before, after, scale = stretch
    positions = []
    for index in (*range(min(after, _MAX_POSITIONS)), after - 1):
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
