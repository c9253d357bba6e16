"""ncnn names a blob's axes by its rank, and an axis that a blob lacks has the size 1."""

from __future__ import annotations

from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.rules import ShapeError

AXES = {1: "w", 2: "hw", 3: "chw", 4: "cdhw"}


def axes_of(shape: Shape) -> str:
    if len(shape) not in AXES:
        raise ShapeError(f"a blob has 1 to 4 axes, so it can't be {format_shape(shape)}")
    return AXES[len(shape)]


def size_of(shape: Shape | None, axis: str) -> Dim:
    if shape is None:
        return None
    position = axes_of(shape).find(axis)
    return 1 if position < 0 else shape[position]


def seen_as(shape: Shape | None, rank: int) -> Shape:
    """A blob as a layer sees it that only looks at the axes of this rank."""
    if shape is None:
        return (None,) * rank
    for axis, size in zip(axes_of(shape), shape, strict=True):
        if axis not in AXES[rank] and isinstance(size, int) and size != 1:
            raise ShapeError(f"needs an input with {rank} axes, but gets {format_shape(shape)}")
    return tuple(size_of(shape, axis) for axis in AXES[rank])


def spatial_axes(node: Node) -> str:
    """The axes along which a layer slides a window, outermost first."""
    known = node.operator.attribute_by_name if node.operator else {}
    return "".join(axis for axis in "dhw" if f"kernel_{axis}" in known)


def differs(size: Dim, expected: Dim) -> bool:
    return isinstance(size, int) and isinstance(expected, int) and size != expected


def wrong_weights(have: Dim, made_for: Dim, what: str) -> ShapeError | None:
    if not differs(have, made_for):
        return None
    cure = "Is the size of the input right, and its order?"
    return ShapeError(f"its weights are for {made_for} {what}, but its input has {have}. {cure}", "weight-shape")
