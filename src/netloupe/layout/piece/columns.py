"""Gives each cell its horizontal position."""

from __future__ import annotations

from itertools import pairwise
from math import inf

from netloupe.layout.piece.ports import Ports
from netloupe.layout.piece.rows import Rows, Step

BOX_GAP = 20.0
LANE_GAP = 10.0
BOX_LANE_GAP = 14.0
RELAXATIONS = 3


def cell_middles(rows: Rows, ports: Ports, straight: list[Step], main: int) -> list[float]:
    """The centre of each cell. Straight steps join cells into columns, which are packed around the main one."""
    columns = list(range(len(rows.ranks)))
    shifts = [0.0] * len(columns)
    for step in straight:
        columns[step.lower] = columns[step.upper]
        shifts[step.lower] = shifts[step.upper] + ports.upper_offset(step) - ports.lower_offset(step)
    board = _ColumnSolver(sorted(set(columns)))
    for row in rows.rows:
        for left, right in pairwise(row):
            boxes = bool(ports.lefts[left]) + bool(ports.lefts[right])
            gap = (LANE_GAP, BOX_LANE_GAP, BOX_GAP)[boxes] + ports.rights[left] + ports.lefts[right]
            board.keep_apart(columns[left], columns[right], gap + shifts[left] - shifts[right])
    for step in rows.steps:
        if columns[step.upper] != columns[step.lower]:
            upper = shifts[step.upper] + ports.upper_offset(step)
            lower = shifts[step.lower] + ports.lower_offset(step)
            board.tie(columns[step.upper], columns[step.lower], upper - lower)
    xs = board.settle(columns[main])
    return [xs[column] + shift for column, shift in zip(columns, shifts, strict=True)]


class _ColumnSolver:
    """Columns that must keep their distance, and lines that pull them together."""

    def __init__(self, columns: list[int]) -> None:
        self._lefts: dict[int, dict[int, float]] = {column: {} for column in columns}
        self._rights: dict[int, dict[int, float]] = {column: {} for column in columns}
        self._ties: dict[int, list[tuple[int, float]]] = {column: [] for column in columns}

    def keep_apart(self, left: int, right: int, distance: float) -> None:
        if distance > self._rights[left].get(right, -inf):
            self._rights[left][right] = self._lefts[right][left] = distance

    def tie(self, upper: int, lower: int, offset: float) -> None:
        self._ties[lower].append((upper, offset))
        self._ties[upper].append((lower, -offset))

    def settle(self, main: int) -> dict[int, float]:
        order = self._left_to_right()
        xs = {main: 0.0}
        for column in order:
            pushes = [xs[left] + d for left, d in self._lefts[column].items() if left in xs]
            if pushes:
                xs[column] = max(pushes)
        for column in reversed(order):
            if column not in xs:
                pushes = [xs[right] - d for right, d in self._rights[column].items()]
                xs[column] = min(pushes, default=0.0)
        movers = [column for column in order if column != main and self._ties[column]]
        for _ in range(RELAXATIONS):
            if not sum([self._relax(column, xs) for column in movers]):
                break
            movers.reverse()
        return xs

    def _relax(self, column: int, xs: dict[int, float]) -> bool:
        """Move a column towards the columns that it is tied to, as far as its neighbours allow."""
        targets = sorted(xs[other] + offset for other, offset in self._ties[column])
        middle = len(targets) // 2
        target = (targets[middle] + targets[~middle]) / 2  # the median: `statistics` is slow to import
        low = max([xs[left] + d for left, d in self._lefts[column].items()], default=-inf)
        high = min([xs[right] - d for right, d in self._rights[column].items()], default=inf)
        before, xs[column] = xs[column], max(low, min(high, target))
        return xs[column] != before

    def _left_to_right(self) -> list[int]:
        waiting = {column: len(lefts) for column, lefts in self._lefts.items()}
        order = [column for column, count in waiting.items() if not count]
        for column in order:
            for right in self._rights[column]:
                waiting[right] -= 1
                if not waiting[right]:
                    order.append(right)
        return order
