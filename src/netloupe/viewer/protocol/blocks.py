"""Identical blocks, which the outline lists once."""

from __future__ import annotations

from netloupe.analysis.figures import Figure, Sum
from netloupe.viewer.protocol.common import Message


class BlockCost(Message):
    parameters: Sum
    macs: Figure | None
    """The block's MACs; null in a file of weights alone."""


class Block(Message):
    title: str
    copies: list[int]
    """The groups that are copies of the block, in execution order."""
    parent: int
    """The group in which to list the copies; -1 for none."""
    fills_parent: bool
    """Whether the parent holds only these copies, and so can stand for them."""
    has_known_shapes: bool
    each: BlockCost
    all: BlockCost
