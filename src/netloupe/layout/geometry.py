"""The result of a layout, and the rule that turns a route's points into a curve."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from netloupe.layout.diagram import Direction

ARROW = 6.0
"""The length of an arrowhead. A route stops this far short of the card that it enters."""

Point = tuple[float, float]
Cubic = tuple[Point, Point, Point, Point]


class Box(NamedTuple):
    """A rectangle, by its top left corner."""

    x: float
    y: float
    width: float
    height: float


class Frame(NamedTuple):
    """The outline of a group, and the box for its title, which no line crosses."""

    box: Box
    title: Box


class Stub(NamedTuple):
    """A small named chip that stands for the far end of an edge that is too long to follow.

    Such an edge is called lifted. Each lifted edge has its own incoming stub, above its target. All lifted edges of a
    value share one outgoing stub, below their source. If a source has many such values, they all share one stub, whose
    value is `SEVERAL`. A card's edge to itself is lifted too.
    """

    box: Box
    value: int
    edges: tuple[int, ...]
    outgoing: bool
    route: int
    """The line between the stub and its card. For an incoming stub it is the edge's own route."""


class Geometry(Struct, frozen=True, kw_only=True):
    """The position of everything, within (0, 0) to (width, height), without a margin.

    Route `e` belongs to edge `e`. The routes to outgoing stubs follow those of the edges. Routes of one value coincide
    along their trunk, so stroke them as one path or in an opaque colour.
    """

    direction: Direction
    width: float
    height: float

    card_xs: list[float]
    """The left side of each card."""
    card_ys: list[float]
    """The top of each card."""

    route_starts: Sequence[int]
    """Route `r` has the points from `route_starts[r]` up to, but not including, `route_ends[r]`."""
    route_ends: Sequence[int]
    point_xs: Sequence[float]
    """The coordinates of points and labels may be `Tiles`."""
    point_ys: Sequence[float]

    label_values: Sequence[int]
    """The value of each label. A labelled value with an edge appears once, and again below each incoming stub."""
    label_xs: Sequence[float]
    """The left side of each label."""
    label_ys: Sequence[float]
    """The top of each label."""

    stubs: list[Stub]
    frames: list[Frame]
    """The frame of each group."""
    frame_parents: list[int]
    """The enclosing group of each group, or `NO_GROUP`."""

    def points(self, route: int) -> list[Point]:
        """The two or more points of a route, from its source on."""
        span = slice(self.route_starts[route], self.route_ends[route])
        return list(zip(self.point_xs[span], self.point_ys[span], strict=True))

    def curves(self, route: int) -> list[Cubic]:
        """A route as Bézier curves, each of which leaves one point and reaches the next in the layout's direction."""
        curves: list[Cubic] = []
        for (x0, y0), (x1, y1) in pairwise(self.points(route)):
            if self.direction == "down":
                middle = (y0 + y1) / 2
                curves.append(((x0, y0), (x0, middle), (x1, middle), (x1, y1)))
            else:
                middle = (x0 + x1) / 2
                curves.append(((x0, y0), (middle, y0), (middle, y1), (x1, y1)))
        return curves

    def arrow(self, route: int) -> tuple[Point, Point]:
        """The base and tip of a route's arrowhead, which points backwards if it closes a cycle."""
        last = self.route_ends[route] - 1
        x, y = self.point_xs[last], self.point_ys[last]
        if self.direction == "down":
            return (x, y), (x, y + (ARROW if y >= self.point_ys[last - 1] else -ARROW))
        return (x, y), (x + (ARROW if x >= self.point_xs[last - 1] else -ARROW), y)
