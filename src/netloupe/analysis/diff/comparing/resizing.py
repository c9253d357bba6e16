"""Compares two resizes by the positions that they sample, since different conventions often sample the same ones."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe.analysis.diff.comparing.settings import setting_change
from netloupe.analysis.diff.elements.sampling import Stretch, nearest_index, rounded_position
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import format_shape
from netloupe.ops import Resize

_MAX_POSITIONS = 4096


def resize_changes(left: Resize, right: Resize, axes: list[tuple[Stretch, Stretch]]) -> Iterator[Change]:
    """The differences between two resizes. `axes` has the left and the right `Stretch` of each resized axis."""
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
    """The input positions that the first outputs and the last output sample."""
    sample = nearest_index if op.mode == "nearest" else rounded_position
    return [sample(op, stretch, index) for index in (*range(min(stretch.after, _MAX_POSITIONS)), stretch.after - 1)]
