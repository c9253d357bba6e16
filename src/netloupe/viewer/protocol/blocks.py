"""Identical blocks, which the outline lists once."""

from __future__ import annotations

from netloupe.analysis.figures import Figure, Sum
from netloupe.viewer.protocol.common import Message


class BlockCost(Message):
    parameters: Sum
    macs: Figure | None
    """Null in a file of weights alone."""


class Block(Message):
    title: str
    copies: list[int]
    """Groups, in execution order."""
    parent: int
    """The group in which to list them; -1 is none."""
    fills_parent: bool
    """Whether that parent is only their repetition, and so can stand for them."""
    has_known_shapes: bool
    each: BlockCost
    all: BlockCost
