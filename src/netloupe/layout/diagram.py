"""The input of a layout: sizes and connections, as parallel lists."""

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

    Cards, edges, values and groups are identified by their index. Sizes are as seen on the page, whatever the
    direction. Cycles, self-loops, repeated edges and cards without edges are all allowed. Layout is fastest when
    producers come before consumers and values are numbered in that order.
    """

    widths: Sequence[float]
    """The width of each card."""
    heights: Sequence[float]
    """The height of each card."""

    sources: Sequence[int] = ()
    """The producing card of each edge. List the edges into one card in the order of its ports."""
    targets: Sequence[int] = ()
    """The consuming card of each edge."""
    values: Sequence[int] = ()
    """The value that each edge carries. A value has one source, and its edges share one line, the trunk."""

    label_widths: Sequence[float] = ()
    """The width of each value's label, 0 for none; or empty when no value has one."""
    label_height: float = 12.0

    stub_width: Callable[[int], float] = _plain_stub_width
    """Gives the width of a stub that names a value, or `SEVERAL`. It is called only when a stub is needed."""
    stub_height: float = 16.0

    groups: Sequence[Group] = ()
    card_groups: Sequence[int] = ()
    """The innermost group of each card, or `NO_GROUP`; or empty when there are no groups."""
    title_height: float = 22.0

    direction: Direction = "down"
