"""What a layout is asked to arrange: sizes and connections, in columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

Direction = Literal["down", "right"]

NO_GROUP = -1
SEVERAL = -1
"""The value of an outgoing stub that stands for many values of one card."""


class Group(NamedTuple):
    """An open group, drawn as a frame with a title."""

    parent: int
    """The index of the enclosing group, which must come earlier, or `NO_GROUP`."""
    title_width: float


def _plain_stub_width(value: int) -> float:
    return 60.0


class Diagram(Struct, frozen=True, kw_only=True):
    """Cards, the edges between them and the groups around them.

    Cards, edges, values and groups are known by their index. Sizes are as seen on the page,
    whatever the direction. Cycles, loops, repeated edges and cards without edges are all fine.
    Layout is fastest when producers come before consumers and values are numbered in that order.
    """

    widths: Sequence[float]
    """By card."""
    heights: Sequence[float]
    """By card."""

    sources: Sequence[int] = ()
    """By edge: the producing card. List the edges into one card in the order of its ports."""
    targets: Sequence[int] = ()
    """By edge: the consuming card."""
    values: Sequence[int] = ()
    """By edge: the value that it carries. A value has one source, and its edges share a trunk."""

    label_widths: Sequence[float] = ()
    """By value, 0 for no label; or empty when no value has one."""
    label_height: float = 12.0

    stub_width: Callable[[int], float] = _plain_stub_width
    """The width of a stub that names the given value, or `SEVERAL`. Asked only when one is needed."""
    stub_height: float = 16.0

    groups: Sequence[Group] = ()
    card_groups: Sequence[int] = ()
    """By card: its innermost group or `NO_GROUP`; or empty when there are no groups."""
    title_height: float = 22.0

    direction: Direction = "down"
