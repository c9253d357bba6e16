"""Spaces the rows of a piece and traces its edges.

Lines run straight through a row and bend only in the gap below it, where there is no box and
no label. That is why no line can cross either.
"""

from __future__ import annotations

from math import sqrt

from netloupe.layout.effort import POINTS_PER_STEP, Effort
from netloupe.layout.geometry import ARROW, Point
from netloupe.layout.piece.ports import LABEL_TOP, Ports
from netloupe.layout.piece.rows import Rows
from netloupe.layout.piece.shape import Drawing, Graph

STRAIGHT_GAP = 5.0
MAX_GAP = 140.0
TOLERANCE = 1e-6


class Tracer:
    """Turns placed cells into a drawing."""

    def __init__(self, graph: Graph, rows: Rows, ports: Ports, middles: list[float]) -> None:
        self._graph, self._rows, self._ports = graph, rows, ports
        self._xs = [x - middles[0] for x in middles]
        self._tops: list[float] = []
        self._bottoms: list[float] = []
        y = 0.0
        for row in rows.rows:
            self._tops.append(y)
            boxes = [cell for cell in row if cell < graph.count]
            y += max([graph.heights[box] + ports.tails[box] for box in boxes])
            self._bottoms.append(y)
            y += self._gap_below(row) + ARROW

    def _gap_below(self, row: list[int]) -> float:
        """The height of the gap below a row. The further its lines move sideways, the more room they get to bend."""
        xs, ports = self._xs, self._ports
        sideways = [
            abs(xs[cell] + ports.upper_offset(step) - xs[step.lower] - ports.lower_offset(step))
            for cell in row
            for step in self._rows.below[cell]
        ]
        return min(MAX_GAP, STRAIGHT_GAP + round(2 * sqrt(max(sideways, default=0.0))))

    def drawing(self, effort: Effort) -> Drawing:
        graph, ports, xs = self._graph, self._ports, self._xs
        routes: list[list[Point]] = [[] for _ in graph.targets]
        labels: list[tuple[int, float, float]] = []
        for value, edges in enumerate(graph.value_edges):
            self._trace(value, routes, effort)
            if ports.label_sizes[value][0]:
                source = graph.sources[edges[0]]
                y = self._foot(source) + ports.fans[source] + LABEL_TOP
                labels.append((edges[0], xs[source] + ports.label_lefts[value], y))
        boxes = range(graph.continues, graph.count)
        return Drawing(
            left=min([x - left for x, left in zip(xs, ports.lefts, strict=True)]),
            right=max([x + right for x, right in zip(xs, ports.rights, strict=True)]),
            height=self._bottoms[-1],
            exit_x=xs[graph.count - 1],
            xs=[xs[box] - graph.piece.widths[box] / 2 for box in boxes],
            ys=[self._top(box) for box in boxes],
            route_lengths=[len(route) for route in routes],
            point_xs=[x for route in routes for x, _ in route],
            point_ys=[y for route in routes for _, y in route],
            label_edges=[label[0] for label in labels],
            label_xs=[label[1] for label in labels],
            label_ys=[label[2] for label in labels],
        )

    def _top(self, box: int) -> float:
        """The top of a box. A side input sits at the bottom of its row, close to its reader."""
        graph, row = self._graph, self._rows.ranks[box]
        if graph.inputs[box] or not graph.outputs[box] or box < graph.piece.heads:
            return self._tops[row]
        return max(self._tops[row], self._bottoms[row] - self._ports.tails[box] - graph.heights[box])

    def _foot(self, box: int) -> float:
        return self._top(box) + self._graph.heights[box]

    def _trace(self, value: int, routes: list[list[Point]], effort: Effort) -> None:
        graph, ports, xs, ranks = self._graph, self._ports, self._xs, self._rows.ranks
        source, *lanes = self._rows.trunks[value]
        trunk = [(xs[source] + ports.exits[value], self._foot(source))]
        if ports.exits[value] != ports.drops[value]:
            trunk.append((xs[source] + ports.drops[value], trunk[0][1] + ports.fans[source]))
        lengths = [len(trunk)]
        for lane in lanes:
            trunk += self._bend(trunk[-1], xs[lane], ranks[lane])
            lengths.append(len(trunk))
        for edge in graph.value_edges[value]:
            target = graph.targets[edge]
            row = ranks[target]
            route = trunk[: lengths[row - ranks[source] - 1]]
            effort.spend(len(route) // POINTS_PER_STEP)
            bend = self._bend(route[-1], xs[target] + ports.entries[edge], row)
            routes[edge] = route + (bend or [(route[-1][0], self._tops[row] - ARROW)])

    def _bend(self, start: Point, x: float, row: int) -> list[Point]:
        """The points that lead a line to `x` at the top of a row; none if it runs straight."""
        if abs(start[0] - x) < TOLERANCE:
            return []
        turn, end = (start[0], self._bottoms[row - 1]), (x, self._tops[row] - ARROW)
        return [end] if turn == start else [turn, end]
