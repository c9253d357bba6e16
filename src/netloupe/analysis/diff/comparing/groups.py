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
    changes: list[Change] = []
    weights: list[WeightComparison] = []
    unchecked: dict[str, str] = {}
    """The reason, by part: "settings", "weights" or "ranges"."""

    @property
    def is_equal(self) -> bool:
        return not (self.changes or self.unchecked)

    def add(self, other: Findings) -> None:
        self.changes += other.changes
        self.weights += other.weights
        for part, reason in other.unchecked.items():
            self.unchecked.setdefault(part, reason)


class Passage(Struct, eq=False):
    """The moves on the two sides of an edge."""

    left: Sequence[Move]
    right: Sequence[Move]
    is_blamed: bool = False
    maps: tuple[Fact, ElementMap, ElementMap] | None = None
    """The value that the left's moves start from, and where the elements that each side ends with lie in it."""


GUESSED = Passage((), (), is_blamed=True)
"""The suspect of a layout that was guessed after a difference."""


class Layout(Struct, frozen=True):
    """How two matched values are laid out."""

    alignment: Alignment | None
    """`None` if that is not known. A change, or something unchecked, has then been reported before."""
    suspects: tuple[Passage, ...] = ()
    """The moves that have made the layouts differ. They are to blame if a later operation needs another layout."""


class Group(Findings, eq=False, kw_only=True):
    left: list[Vertex]
    right: list[Vertex]
    layouts: Sequence[Layout] = ()
    """Of each output of the first two vertices that are no pads."""
