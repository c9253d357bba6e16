"""Formulas that work element by element."""

from __future__ import annotations

from netloupe.ops.builder import Builder
from netloupe.ops.lowered import Slot
from netloupe.ops.pointwise import Cast


def cast(graph: Builder, x: Slot, dtype: str | None) -> Slot:
    """Adds nothing if `x` has that type, or if none is given."""
    return x if dtype is None or dtype == x.dtype else graph.add(Cast(dtype), x)


def scaled(graph: Builder, x: Slot, factor: float, shift: float = 0.0) -> Slot:
    """factor × x + shift. Adds nothing for a factor of 1 or a shift of 0."""
    x = x if factor == 1 else graph.binary("mul", x, factor)
    return graph.binary("add", x, shift) if shift else x
