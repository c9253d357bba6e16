"""Layers that combine their inputs element by element."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.rules.protocol import ShapeError


def equal_shapes(shapes: Sequence[Shape | None]) -> Shape | None:
    """The one shape that all inputs must have."""
    result: Shape | None = None
    for shape in shapes:
        if conflicts(result, shape):
            raise ShapeError(f"needs equal shapes, but gets {format_shape(result)} and {format_shape(shape)}")
        result = merge(result, shape)
    return result


def broadcast(shapes: Sequence[Shape | None]) -> Shape | None:
    """NumPy's rule: shapes are aligned at their ends, and ones stretch."""
    result: Shape = ()
    for shape in shapes:
        if shape is None:
            return None
        if shape == result:
            continue
        rank = max(len(result), len(shape))
        pairs = list(zip((1,) * (rank - len(result)) + result, (1,) * (rank - len(shape)) + shape, strict=True))
        if any(isinstance(a, int) and isinstance(b, int) and a != b and 1 not in (a, b) for a, b in pairs):
            raise ShapeError(f"can't broadcast {format_shape(result)} with {format_shape(shape)}")
        result = tuple(_stretch(a, b) for a, b in pairs)
    return result


def _stretch(a: Dim, b: Dim) -> Dim:
    if a in (1, b):
        return b
    if b == 1 or isinstance(a, int):
        return a
    return b if isinstance(b, int) else None


def describe_inputs(node: Node, most: int = 4) -> str:
    """Where a layer's inputs come from, for a message about their shapes."""
    shown = [value for value in node.inputs if not value.absent]
    parts = [
        f"{format_shape(value.current_shape)} from {value.producer.name if value.producer else value.name}"
        for value in shown[:most]
    ]
    return ", ".join(parts) + (f" and {len(shown) - most} more" if len(shown) > most else "")
