"""Splits a network with groups into one network, called a level, for each group.

Seen from inside, a group has a gate for each value that crosses its frame. From outside, it is a single box.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct, field

from netloupe.layout.diagram import NO_GROUP, Group
from netloupe.layout.network import Network
from netloupe.layout.order import Flow

Leg = tuple[int, int]
"""The part of an edge within one level: the level's index, and the edge's index in it."""


class Level(Struct):
    """The inside of one group, or of the whole diagram."""

    network: Network = field(default_factory=Network)
    entries: dict[int, int] = {}
    """The entry gate of each value that enters the group."""
    exits: dict[int, int] = {}
    leaving: dict[int, int] = {}
    """For each edge that comes out of an inner group, that group."""
    entering: dict[int, int] = {}
    shared: dict[tuple[int, int], int] = {}
    """For a value and a gate or frame, the single edge that serves all readers beyond it."""


class Nesting:
    """The levels of a network, indexed by group. The outermost level is last, at the index `NO_GROUP`."""

    def __init__(self, network: Network, groups: Sequence[Group], homes: Sequence[int]) -> None:
        self.parents = [group.parent for group in groups]
        self.homes = homes
        self.levels = [Level() for _ in range(len(groups) + 1)]
        self._depths = [0] * len(self.levels)
        for group, parent in enumerate(self.parents):
            self._depths[group] = self._depths[parent] + 1
        self.frames = [-1] * len(groups)
        """For each group, its box in its parent's level."""
        self.boxes: list[int] = []
        """For each box of the whole network, its box in its own group's level."""
        for home, width, height in zip(homes, network.widths, network.heights, strict=True):
            self._add_frames(home)
            self.boxes.append(self.levels[home].network.add_box(width, height))
        for group in range(len(groups)):
            self._add_frames(group)

    def _add_frames(self, group: int) -> None:
        while group != NO_GROUP and self.frames[group] < 0:
            self.frames[group] = self.levels[self.parents[group]].network.add_box()
            group = self.parents[group]

    def _crossed(self, source: int, target: int) -> tuple[list[int], int, list[int]]:
        """The groups that an edge leaves, the innermost group around both its ends, and the groups that it enters."""
        upper, lower = self.homes[source], self.homes[target]
        left, entered = [], []
        while upper != lower:
            if self._depths[upper] >= self._depths[lower]:
                left.append(upper)
                upper = self.parents[upper]
            else:
                entered.append(lower)
                lower = self.parents[lower]
        return left, upper, entered[::-1]

    def backward_edges(self, network: Network) -> list[int]:
        """Edges whose reversal leaves no cycle in any level, counting a frame as one box."""
        by_level: list[tuple[list[int], list[int], list[int]]] = [([], [], []) for _ in self.levels]
        for edge, (source, target) in enumerate(zip(network.sources, network.targets, strict=True)):
            left, around, entered = self._crossed(source, target)
            edges, sources, targets = by_level[around]
            edges.append(edge)
            sources.append(self.frames[left[-1]] if left else self.boxes[source])
            targets.append(self.frames[entered[0]] if entered else self.boxes[target])
        return [
            edges[edge]
            for level, (edges, sources, targets) in zip(self.levels, by_level, strict=True)
            for edge in Flow(len(level.network.widths), sources, targets).backward_edges()
        ]

    def add_edge(self, source: int, target: int, value: int, label: float) -> list[Leg]:
        """Add an edge as legs that lead out of its source's groups and into its target's."""
        left, around, entered = self._crossed(source, target)
        legs = []
        start, inner = self.boxes[source], NO_GROUP
        for group in left:
            level = self.levels[group]
            gate = _gate(level.network, level.exits, level.network.exits, value)
            legs.append((group, _shared_edge(level, start, gate, value, label, inner)))
            start, inner, label = self.frames[group], group, 0.0
        for group in entered:
            level = self.levels[around]
            edge = _shared_edge(level, start, self.frames[group], value, label, inner)
            level.entering[edge] = group
            legs.append((around, edge))
            level = self.levels[group]
            start = _gate(level.network, level.entries, level.network.entries, value)
            around, inner, label = group, NO_GROUP, 0.0
        edge = _new_edge(self.levels[around], start, self.boxes[target], value, label, inner)
        return [*legs, (around, edge)]


def _gate(network: Network, by_value: dict[int, int], gates: list[int], value: int) -> int:
    if value not in by_value:
        by_value[value] = network.add_box()
        gates.append(by_value[value])
    return by_value[value]


def _new_edge(level: Level, start: int, end: int, value: int, label: float, inner: int) -> int:
    edge = level.network.add_edge(start, end, value, label)
    if inner != NO_GROUP:
        level.leaving[edge] = inner
    return edge


def _shared_edge(level: Level, start: int, end: int, value: int, label: float, inner: int) -> int:
    if (value, end) not in level.shared:
        level.shared[value, end] = _new_edge(level, start, end, value, label, inner)
    return level.shared[value, end]
