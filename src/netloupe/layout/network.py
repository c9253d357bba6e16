"""The working form of a diagram, always flowing downwards: boxes, and edges between them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property

from msgspec import Struct

from netloupe.layout.order import Flow


class Network(Struct, dict=True):
    """Boxes (cards, stubs, frames, gates) and their edges, in columns.

    A gate is a box without a size, where a value crosses the frame around this network.
    """

    widths: list[float] = []
    heights: list[float] = []

    sources: list[int] = []
    targets: list[int] = []
    values: list[int] = []
    labels: list[float] = []
    """By edge: the length of its value's label, or 0."""

    entries: list[int] = []
    """The gates on the top border."""
    exits: list[int] = []
    """The gates on the bottom border."""
    leaves_at: dict[int, float] = {}
    """For an edge out of a frame: how far from the frame's middle it leaves."""
    enters_at: dict[int, float] = {}
    """For an edge into a frame: how far from the frame's middle it enters."""
    spine: set[int] = set()
    """The edges on the main path of the network around this one."""

    @cached_property
    def flow(self) -> Flow:
        """Ask once all boxes and edges have been added."""
        return Flow(len(self.widths), self.sources, self.targets)

    def form(self) -> Hashable:
        """Equal for networks that are laid out alike. Of the values, only their order matters."""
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
    """The answer in place of a drawing when these edges must first be lifted out."""

    edges: list[int]
