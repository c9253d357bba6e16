"""Chooses the steps to draw as straight lines: the main path first, then trunks, then chains."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from netloupe.layout.piece.rows import Rows, Step
from netloupe.layout.piece.shape import Graph

ROW_HEIGHT = 100.0
"""A path's length is its number of boxes. A tall box, such as a frame, adds one for each `ROW_HEIGHT`."""


class _Weight(NamedTuple):
    """The criteria for choosing the main path, most important first."""

    spine_edges: int
    is_rooted: bool
    length: float


def main_path(graph: Graph, rows: Rows) -> tuple[int, set[Step]]:
    """The last box and the steps of the longest path through a piece, from its first row to its last."""
    heads, feet = graph.piece.heads, graph.piece.feet
    weights = [_Weight(0, False, 0.0)] * len(rows.ranks)

    def through(step: Step) -> _Weight:
        weight = weights[step.upper]
        return _Weight(weight[0] + 1, *weight[1:]) if step.edge >= 0 and graph.on_spine[step.edge] else weight

    for row in rows.rows:
        for cell in row:
            weight = max(map(through, rows.above[cell]), default=weights[cell])
            if cell < graph.count:
                length = weight.length + 1 + graph.heights[cell] // ROW_HEIGHT
                weight = _Weight(weight.spine_edges, weight.is_rooted or cell < heads, length)
            weights[cell] = weight

    def heaviest(ways: list[_Weight], places: list[float]) -> int:
        """The index of the heaviest path. In a tie, the one nearest to the centre wins."""
        middle = _mean(places)
        return max(range(len(ways)), key=lambda way: (ways[way], -abs(places[way] - middle), -places[way]))

    ends = range(graph.count - feet if feet else 0, graph.count)
    cell = last = ends[heaviest([weights[end] for end in ends], [rows.places[end] for end in ends])]
    path = set()
    while steps := rows.above[cell]:
        step = steps[heaviest(list(map(through, steps)), [rows.places[s.upper] + s.upper_bias for s in steps])]
        path.add(step)
        cell = step.upper
    return last, path


def straight_steps(graph: Graph, rows: Rows, path: set[Step]) -> list[Step]:
    """The steps to draw straight, from the top row down. No two share a side of a cell, or cross."""
    places = rows.places

    upper_middles = {
        cell: _mean([places[step.upper] for step in steps]) for cell, steps in enumerate(rows.above) if len(steps) > 1
    }
    lower_middles = {
        cell: _mean([places[step.lower] for step in steps]) for cell, steps in enumerate(rows.below) if len(steps) > 1
    }

    def priority(step: Step) -> tuple[int, float]:
        upper, lower = step.upper, step.lower
        if step in path:
            return 0, 0.0
        if upper >= graph.count and lower >= graph.count:
            return 1, 0.0
        fork, join = lower_middles.get(upper), upper_middles.get(lower)
        off_centre = 0.0 if fork is None else abs(places[lower] - fork)
        off_centre += 0.0 if join is None else abs(places[upper] - join)
        return 2 + (fork is not None) + (join is not None), off_centre

    chosen = []
    for row in rows.rows:
        uppers: list[int] = []
        lowers: list[int] = []
        for step in sorted([step for cell in row for step in rows.below[cell]], key=priority):
            upper, lower = places[step.upper], places[step.lower]
            at = bisect_left(uppers, upper)
            if at and lowers[at - 1] >= lower:
                continue
            if at == len(uppers) or (uppers[at] > upper and lowers[at] > lower):
                uppers.insert(at, upper)
                lowers.insert(at, lower)
                chosen.append(step)
    return chosen


def _mean(numbers: Sequence[float]) -> float:
    return sum(numbers) / len(numbers)
