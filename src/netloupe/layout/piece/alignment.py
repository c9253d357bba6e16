"""Chooses the steps to draw straight: the main path first, then trunks, then chains."""

from __future__ import annotations

from bisect import bisect_left

from netloupe.layout.piece.rows import Rows, Step
from netloupe.layout.piece.shape import Graph

ROW_HEIGHT = 100.0
"""A path counts by its boxes, and a tall one (a frame) counts once more for each such height."""


def main_path(graph: Graph, rows: Rows) -> list[int]:
    """The cells of the longest way through a piece, from its heads to its feet, bottom first."""
    heads, feet = graph.piece.heads, graph.piece.feet
    weights = [(False, 0.0)] * len(rows.ranks)
    for row in rows.rows:
        for cell in row:
            rooted, weight = max([weights[s.upper] for s in rows.above[cell]], default=(False, 0.0))
            if cell < graph.count:
                weight += 1 + graph.heights[cell] // ROW_HEIGHT
            weights[cell] = (rooted or cell < heads, weight)

    def heaviest(cells: list[int]) -> int:
        most = max([weights[cell] for cell in cells])
        equals = [cell for cell in cells if weights[cell] == most]
        middle = sum([rows.places[cell] for cell in cells]) / len(cells)
        return min(equals, key=lambda cell: (abs(rows.places[cell] - middle), rows.places[cell]))

    path = [heaviest(list(range(graph.count - feet if feet else 0, graph.count)))]
    while steps := rows.above[path[-1]]:
        path.append(heaviest([step.upper for step in steps]))
    return path


def straight_steps(graph: Graph, rows: Rows, path: list[int]) -> list[Step]:
    """Steps that neither share a cell's side nor cross, from the top row down."""
    on_path = set(path)
    places = rows.places

    upper_middles = {
        cell: _mean([places[step.upper] for step in steps]) for cell, steps in enumerate(rows.above) if len(steps) > 1
    }
    lower_middles = {
        cell: _mean([places[step.lower] for step in steps]) for cell, steps in enumerate(rows.below) if len(steps) > 1
    }

    def urgency(step: Step) -> tuple[int, float]:
        upper, lower = step.upper, step.lower
        if upper in on_path and lower in on_path:
            return 0, abs(step.upper_bias) + abs(step.lower_bias)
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
        for step in sorted([step for cell in row for step in rows.below[cell]], key=urgency):
            upper, lower = places[step.upper], places[step.lower]
            at = bisect_left(uppers, upper)
            if at and lowers[at - 1] >= lower:
                continue
            if at == len(uppers) or (uppers[at] > upper and lowers[at] > lower):
                uppers.insert(at, upper)
                lowers.insert(at, lower)
                chosen.append(step)
    return chosen


def _mean(numbers: list[int]) -> float:
    return sum(numbers) / len(numbers)
