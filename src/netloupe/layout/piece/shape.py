"""A piece of a network as a hashable key, and its drawing."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

PAGE_ASPECT = 1.6


class Piece(Struct, frozen=True):
    """Boxes in topological order, and their edges sorted by target. Equal pieces share one drawing."""

    widths: tuple[float, ...]
    heights: tuple[float, ...]
    """The boxes' heights, without the first box if it was drawn as the last box of the piece above."""
    degrees: tuple[int, ...]
    """The number of edges into each box but the first."""
    distances: tuple[int, ...]
    """For each edge, how many boxes before its target its source is."""
    slots: tuple[int, ...]
    """For each edge, which of its source's values it carries."""
    labels: tuple[float, ...]
    leaves_at: tuple[float | None, ...]
    """For each edge, its fixed offset on its source, if any; or empty."""
    enters_at: tuple[float | None, ...]
    on_spine: tuple[bool, ...]
    heads: int
    """The number of leading boxes that make up the first row."""
    feet: int
    """The number of trailing boxes that end the piece. No other box is lower."""


class Graph:
    """A piece, unpacked for the steps that draw it."""

    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        self.count = len(piece.widths)
        self.continues = len(piece.heights) < self.count
        self.heights = (0.0, *piece.heights) if self.continues else piece.heights
        self.targets = [box for box, degree in enumerate(piece.degrees, 1) for _ in range(degree)]
        self.sources = [t - back for t, back in zip(self.targets, piece.distances, strict=True)]
        self.leaves_at = piece.leaves_at or (None,) * len(self.targets)
        self.enters_at = piece.enters_at or (None,) * len(self.targets)
        self.on_spine = piece.on_spine or (False,) * len(self.targets)
        self.inputs: list[list[int]] = [[] for _ in range(self.count)]
        """The edges into each box."""
        by_value: dict[tuple[int, int], list[int]] = {}
        for edge, value in enumerate(zip(self.sources, piece.slots, strict=True)):
            self.inputs[self.targets[edge]].append(edge)
            by_value.setdefault(value, []).append(edge)
        self.value_edges = [by_value[value] for value in sorted(by_value)]
        """The edges of each value."""
        self.outputs: list[list[int]] = [[] for _ in range(self.count)]
        """The values that each box writes."""
        self.edge_values = [0] * len(self.targets)
        for number, edges in enumerate(self.value_edges):
            self.outputs[self.sources[edges[0]]].append(number)
            for edge in edges:
                self.edge_values[edge] = number


class Style(Struct, frozen=True):
    """The settings that depend on the direction. A layout is always computed downwards, and transposed afterwards."""

    label_height: float
    turned: bool

    @property
    def aspect(self) -> float:
        return 1 / PAGE_ASPECT if self.turned else PAGE_ASPECT

    def label_size(self, length: float) -> tuple[float, float]:
        """The room for a label, across and along the flow."""
        if not length:
            return 0.0, 0.0
        return (self.label_height, length) if self.turned else (length, self.label_height)


class Drawing(NamedTuple):
    """A laid-out piece. Its origin is the middle of the bottom of the piece above."""

    left: float
    right: float
    height: float
    exit_x: float
    """The centre of the piece's last box."""
    xs: list[float]
    ys: list[float]
    route_lengths: list[int]
    point_xs: list[float]
    point_ys: list[float]
    label_edges: list[int]
    label_xs: list[float]
    label_ys: list[float]
