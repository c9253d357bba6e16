"""Shapes whose dimensions may be symbols or unknown."""

from __future__ import annotations

import re
from collections.abc import Iterable

Dim = int | str | None
"""A number, a symbol or an expression such as "2*N", or unknown."""
Shape = tuple[Dim, ...]
"""The dimensions, outermost first. A shape of unknown rank is `None` instead of a tuple."""

_MAX_TEXT_LENGTH = 400


def element_count(dims: Iterable[Dim] | None) -> int | None:
    """The product of the dimensions, if all are numbers."""
    if dims is None:
        return None
    count = 1
    for dim in dims:
        if not isinstance(dim, int):
            return None
        count *= dim
    return count


def is_known(shape: Shape | None) -> bool:
    """Whether every dimension is a number or a symbol."""
    return shape is not None and None not in shape


def conflicts(left: Shape | None, right: Shape | None) -> bool:
    """Whether two shapes certainly differ, in rank or in a numeric dimension."""
    if left is None or right is None or left == right:
        return False
    return len(left) != len(right) or any(
        isinstance(a, int) and isinstance(b, int) and a != b for a, b in zip(left, right, strict=True)
    )


def merge(first: Shape | None, second: Shape | None) -> Shape | None:
    """Combine two shapes that do not conflict, taking the better known dimension on each axis."""
    if first is None or second is None or first == second:
        return second if first is None else first
    return tuple(b if a is None or isinstance(b, int) else a for a, b in zip(first, second, strict=True))


def fixed_shape(shape: Shape | None) -> tuple[int, ...] | None:
    """The shape, if all its sizes are numbers."""
    sizes = tuple(size for size in shape or () if isinstance(size, int))
    return sizes if shape is not None and len(sizes) == len(shape) else None


def fitting_axes(axes: str, shape: Shape | None) -> str:
    """`axes` if it has one letter for each axis of `shape`, otherwise ""."""
    return axes if len(axes) == len(shape or ()) else ""


def format_shape(shape: Shape | None) -> str:
    if shape is None:
        return "?"
    text = "×".join(map(_dim_text, shape)) if shape else "scalar"
    return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}…"


def _dim_text(dim: Dim) -> str:
    """A dimension as text. A sum gets parentheses, since it will stand between × signs."""
    if not isinstance(dim, str):
        return "?" if dim is None else str(dim)
    return f"({dim})" if " " in dim and re.search(" [-+] ", re.sub(r"\([^()]*\)", "", dim)) else dim
