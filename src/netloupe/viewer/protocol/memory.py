"""Activation memory along the execution order."""

from __future__ import annotations

from netloupe.viewer.protocol.common import Link, Message


class MemoryColumn(Message, array_like=True):
    """One column of the plot: the layer that needs the most memory among some consecutive layers."""

    node: int
    name: str
    bytes: int
    is_complete: bool


class AliveValue(Link):
    bytes: int | None


class MemoryUse(Message):
    layers: int
    columns: list[MemoryColumn]
    """The plot's columns; empty if too few sizes are known."""
    basis: str
    """The free sizes that the plot is drawn for, in words."""
    unknown_values: int
    peak_at: Link | None
    alive: list[AliveValue]
    """The largest values at the peak."""
    other_count: int
    other_bytes: int | None
    """The total size of the other values at the peak."""
