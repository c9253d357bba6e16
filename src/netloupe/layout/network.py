"""The working form of a diagram, always flowing downwards: boxes, and edges between them."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Network:
    """Boxes (cards, stubs, frames, gates) and their edges, in columns.

    A gate is a box without a size, where a value crosses the frame around this network.
    """

    widths: list[float] = field(default_factory=list)
    heights: list[float] = field(default_factory=list)

    sources: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    labels: list[float] = field(default_factory=list)
    """By edge: the length of its value's label, or 0."""

    entries: list[int] = field(default_factory=list)
    """The gates on the top border."""
    exits: list[int] = field(default_factory=list)
    """The gates on the bottom border."""
    leaves_at: dict[int, float] = field(default_factory=dict)
    """For an edge out of a frame: how far from the frame's middle it leaves."""
    enters_at: dict[int, float] = field(default_factory=dict)
    """For an edge into a frame: how far from the frame's middle it enters."""
    spine: set[int] = field(default_factory=set)
    """The edges on the main path of the network around this one."""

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


@dataclass
class Sheet:
    """A laid-out network. Boxes and labels are placed by their top left corners."""

    width: float
    height: float
    xs: list[float]
    ys: list[float]
    starts: list[int]
    ends: list[int]
    point_xs: list[float]
    point_ys: list[float]
    label_edges: list[int]
    label_xs: list[float]
    label_ys: list[float]


@dataclass(frozen=True)
class Crowded:
    """The answer in place of a drawing when these edges must first be lifted out."""

    edges: list[int]
