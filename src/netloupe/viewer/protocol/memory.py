"""Activation memory along the execution order."""

from __future__ import annotations

from netloupe.viewer.protocol.common import Link, Message


class MemoryColumn(Message, array_like=True):
    """Of some consecutive layers, the one that needs the most."""

    node: int
    name: str
    bytes: int
    is_complete: bool


class AliveValue(Link):
    bytes: int | None


class MemoryUse(Message):
    layers: int
    columns: list[MemoryColumn]
    """Empty if too few sizes are known for a plot."""
    basis: str
    """The free sizes that it is drawn for, in words."""
    unknown_values: int
    peak_at: Link | None
    alive: list[AliveValue]
    """The largest values at the peak."""
    other_count: int
    other_bytes: int | None
    """Of the other values at the peak."""
