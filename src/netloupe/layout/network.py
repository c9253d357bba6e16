"""The working form of a diagram, always flowing downwards: boxes, and edges between them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property

from msgspec import Struct

from netloupe.layout.order import Flow


class Network(Struct, dict=True):
    """Boxes (cards, stubs, frames, gates) and their edges, as parallel lists.

    A gate is a box of size zero, at which a value crosses the frame around this network.
    """

    widths: list[float] = []
    heights: list[float] = []

    sources: list[int] = []
    targets: list[int] = []
    values: list[int] = []
    labels: list[float] = []
    """For each edge, the length of its value's label, or 0."""

    entries: list[int] = []
    """The gates on the top border."""
    exits: list[int] = []
    """The gates on the bottom border."""
    leaves_at: dict[int, float] = {}
    """For an edge out of a frame, its offset from the frame's centre."""
    enters_at: dict[int, float] = {}
    """For an edge into a frame, its offset from the frame's centre."""
    spine: set[int] = set()
    """The edges that lie on the main path of the enclosing network."""

    @cached_property
    def flow(self) -> Flow:
        """The network's `Flow`. It is cached, so read it only after all boxes and edges have been added."""
        return Flow(len(self.widths), self.sources, self.targets)

    def form(self) -> Hashable:
        """A key that is equal for networks with the same layout. Only the order of the values matters,
        not their ids.
        """
        ranks = {value: rank for rank, value in enumerate(sorted(set(self.values)))}
        boxes = tuple(self.widths), tuple(self.heights), tuple(self.entries), tuple(self.exits)
        edges = tuple(self.sources), tuple(self.targets), tuple(map(ranks.get, self.values)), tuple(self.labels)
        return boxes, edges, frozenset(self.leaves_at.items()), frozenset(self.enters_at.items()), frozenset(self.spine)

    def add_box(self, width: float = 0.0, height: float = 0.0) -> int:
        self.widths.append(width)
        self.heights.append(height)
        return len(self.widths) - 1

    def add_edge(self, source: int, target: int, value: int, label: float = 0.0) -> int:
        self.sources.append(source)
        self.targets.append(target)
        self.values.append(value)
        self.labels.append(label)
        return len(self.sources) - 1


class Sheet(Struct):
    """A laid-out network. Boxes and labels are placed by their top left corners."""

    width: float
    height: float
    xs: Sequence[float]
    ys: Sequence[float]
    starts: Sequence[int]
    ends: Sequence[int]
    point_xs: Sequence[float]
    point_ys: Sequence[float]
    label_edges: Sequence[int]
    label_xs: Sequence[float]
    label_ys: Sequence[float]


class Crowded(Struct, frozen=True):
    """Returned instead of a drawing when these edges must first be replaced with stubs."""

    edges: list[int]
