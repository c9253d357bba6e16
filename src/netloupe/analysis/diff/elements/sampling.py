"""The positions at which a resize samples its input."""

from __future__ import annotations

import math
from typing import NamedTuple

from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Shape
from netloupe.ops import Resize

_ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda position: math.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: math.floor(position + 0.5),
}


class Stretch(NamedTuple):
    """How a resize changes one axis."""

    before: int
    after: int
    scale: float
    """The factor that maps input coordinates to output coordinates."""


def stretches(op: Resize, before: Shape, after: Shape) -> dict[int, Stretch]:
    """The `Stretch` of each axis that a resize changes, by axis index."""
    found = {}
    for index, axis in enumerate(op.axes):
        old, new = before[axis], after[axis]
        if old == new and old is not None and (op.sizes or op.scales[index] == 1):
            continue
        if not (isinstance(old, int) and isinstance(new, int) and old and new):
            raise IncomparableError("the sizes of their inputs are not known")
        found[axis % len(before)] = Stretch(old, new, new / old if op.sizes else op.scales[index])
    return found


def position(op: Resize, stretch: Stretch, index: int) -> float:
    """The input coordinate that the output at `index` samples. It may lie outside the input."""
    before, after, scale = stretch
    if op.coordinates == "asymmetric":
        return index / scale
    if op.coordinates == "align_corners":
        return index * (before - 1) / max(after - 1, 1)
    if op.coordinates == "pytorch_half_pixel" and after == 1:
        return 0
    shift = (before - after / scale) / 2 if op.coordinates == "half_pixel_symmetric" else 0
    return (index + 0.5) / scale - 0.5 + shift


def rounded_position(op: Resize, stretch: Stretch, index: int) -> float:
    """`position`, rounded and clamped so that equal samples compare equal. A cubic resize is not clamped."""
    exact = position(op, stretch, index)
    return round(exact if op.mode == "cubic" else min(max(exact, 0), stretch.before - 1), 3)


def nearest_index(op: Resize, stretch: Stretch, index: int) -> int:
    return int(_ROUNDINGS[op.nearest_rounding](rounded_position(op, stretch, index)))
