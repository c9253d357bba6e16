"""What comparing produces: groups of vertices that do the same job, with what differs between them."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from netloupe.analysis.diff.elements.alignment import Alignment
from netloupe.analysis.diff.elements.maps import ElementMap
from netloupe.analysis.diff.graph.vertices import Move, Vertex
from netloupe.analysis.diff.result import Change, WeightComparison
from netloupe.model import Fact

UNKNOWN_AXES = "it is not known which axes of their inputs correspond"


class Findings(Struct, eq=False):
    """What a comparison has found: changes, measured weights, and parts that could not be checked."""

    changes: list[Change] = []
    weights: list[WeightComparison] = []
    unchecked: dict[str, str] = {}
    """Why something was not compared, by part: "settings", "weights" or "ranges"."""

    @property
    def is_equal(self) -> bool:
        return not (self.changes or self.unchecked)

    def add(self, other: Findings) -> None:
        self.changes += other.changes
        self.weights += other.weights
        for part, reason in other.unchecked.items():
            self.unchecked.setdefault(part, reason)


class MovePair(Struct, eq=False):
    """The moves on a pair of corresponding edges, one list for each model."""

    left: Sequence[Move]
    right: Sequence[Move]
    is_blamed: bool = False
    maps: tuple[Fact, ElementMap, ElementMap] | None = None
    """The value that the left's moves start from, and each side's element map into that value."""


GUESSED = MovePair((), (), is_blamed=True)
"""A placeholder in `Layout.suspects` which marks a layout that was guessed after a difference."""


class Layout(Struct, frozen=True):
    """How two matched values are laid out."""

    alignment: Alignment | None
    """`None` if the alignment is unknown, in which case a change or an unchecked part has been reported already."""
    suspects: tuple[MovePair, ...] = ()
    """The moves that made the layouts differ. They are blamed if a later operation needs another layout."""


class Group(Findings, eq=False, kw_only=True):
    """Vertices of both models that together do the same job, with the findings about them."""

    left: list[Vertex]
    right: list[Vertex]
    layouts: Sequence[Layout] = ()
    """The layout of each output of the group's anchors, the two vertices passed to `EdgeChecker.settle`."""
