"""ncnn names a blob's axes by its rank, and an axis that a blob lacks has the size 1."""

from __future__ import annotations

from netloupe.catalog import Operator
from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.ops import ShapeError

AXES = {1: "w", 2: "hw", 3: "chw", 4: "cdhw"}


def axes_of(shape: Shape) -> str:
    if len(shape) not in AXES:
        details: Details = {"shape": shape, "limit": 4, "unit": "axes"}
        raise ShapeError(f"a blob has 1 to 4 axes, so it can't be {format_shape(shape)}", details=details)
    return AXES[len(shape)]


def size_of(shape: Shape | None, axis: str) -> Dim:
    if shape is None:
        return None
    position = axes_of(shape).find(axis)
    return 1 if position < 0 else shape[position]


def spatial_axes(operator: Operator | None) -> str:
    """The axes along which a layer slides a window, outermost first."""
    known = operator.attribute_by_name if operator else {}
    return "".join(axis for axis in "dhw" if f"kernel_{axis}" in known)
