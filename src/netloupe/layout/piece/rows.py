"""Fills the rows of a piece with boxes and lanes, in an order with few crossings."""

from __future__ import annotations

from bisect import bisect_right, insort
from typing import NamedTuple

from netloupe.layout.piece.shape import Graph

MAX_SWEEPS = 8
MAX_IDLE_SWEEPS = 3


class Step(NamedTuple):
    """A line from one row to the next."""

    upper: int
    lower: int
    value: int
    edge: int
    """The edge that ends with this step, or -1 on a trunk."""
    upper_bias: float
    """The position of a fixed port on the upper box, from -0.5 to 0.5."""
    lower_bias: float


class Rows:
    """The cells of a piece, in rows. The first cells are the boxes; the rest are lanes, where a trunk crosses a row.

    A value has one trunk however many boxes read it, which keeps the number of lanes small.
    """

    def __init__(self, graph: Graph, ranks: list[int]) -> None:
        self.ranks = ranks.copy()
        self.steps: list[Step] = []
        self.trunks = [self._add_value(graph, value) for value in range(len(graph.value_edges))]
        """For each value, the cells of its source and its lanes, from the top."""
        self.above: list[list[Step]] = [[] for _ in self.ranks]
        self.below: list[list[Step]] = [[] for _ in self.ranks]
        for step in sorted(self.steps, key=lambda step: step.edge):
            self.above[step.lower].append(step)
            self.below[step.upper].append(step)
        self.rows: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
        self.places = [0] * len(self.ranks)
        self._fill()
        self._untangle()

    def _add_value(self, graph: Graph, value: int) -> list[int]:
        ranks, edges, widths = self.ranks, graph.value_edges[value], graph.piece.widths
        source = graph.sources[edges[0]]
        top = ranks[source]
        bias = _bias(graph.leaves_at[edges[0]], widths[source])
        trunk = [source]
        for row in range(top + 1, max([ranks[graph.targets[edge]] for edge in edges])):
            lane = len(ranks)
            self.steps.append(Step(trunk[-1], lane, value, -1, bias if row == top + 1 else 0, 0))
            trunk.append(lane)
            ranks.append(row)
        for edge in edges:
            target = graph.targets[edge]
            upper = trunk[ranks[target] - top - 1]
            lower_bias = _bias(graph.enters_at[edge], widths[target])
            self.steps.append(Step(upper, target, value, edge, bias if upper == source else 0, lower_bias))
        return trunk

    def _fill(self) -> None:
        """Set the initial order of each row, by walking up from each end through the ports, left to right."""
        seen = bytearray(len(self.ranks))
        ends = [cell for cell, steps in enumerate(self.below) if not steps]
        stack = sorted(ends, key=lambda cell: (self.ranks[cell], -cell))
        while stack:
            cell = stack.pop()
            if not seen[cell]:
                seen[cell] = 1
                row = self.rows[self.ranks[cell]]
                self.places[cell] = len(row)
                row.append(cell)
                stack += [step.upper for step in reversed(self.above[cell])]

    def _untangle(self) -> None:
        fewest = self._crossings()
        best = self.places.copy()
        idle = 0
        for sweep in range(MAX_SWEEPS):
            if not fewest or idle == MAX_IDLE_SWEEPS:
                break
            self._sweep(downwards=sweep % 2 == 0)
            crossings = self._crossings()
            idle += 1
            if crossings < fewest:
                fewest, best, idle = crossings, self.places.copy(), 0
        self.places = best
        for row in self.rows:
            row.sort(key=best.__getitem__)

    def _sweep(self, downwards: bool) -> None:
        """Sort each row by the mean position of its cells' neighbours in the previous row (the barycentre method)."""
        places = self.places
        neighbours = self.above if downwards else self.below

        def mean(cell: int) -> float:
            steps = neighbours[cell]
            if downwards:
                return sum([places[step.upper] + step.upper_bias for step in steps]) / len(steps)
            return sum([places[step.lower] + step.lower_bias for step in steps]) / len(steps)

        for row in self.rows if downwards else reversed(self.rows):
            if len(row) > 1:
                movers = iter(sorted([cell for cell in row if neighbours[cell]], key=mean))
                row[:] = [next(movers) if neighbours[cell] else cell for cell in row]
                for place, cell in enumerate(row):
                    places[cell] = place

    def _crossings(self) -> int:
        places, count = self.places, 0
        for row in self.rows:
            if len(row) < 2:
                continue
            lines = [
                (places[cell] + step.upper_bias, places[step.lower] + step.lower_bias)
                for cell in row
                for step in self.below[cell]
            ]
            lines.sort()
            ends: list[float] = []
            for _, end in lines:
                count += len(ends) - bisect_right(ends, end)
                insort(ends, end)
        return count


def _bias(offset: float | None, width: float) -> float:
    return offset / width if offset else 0.0
