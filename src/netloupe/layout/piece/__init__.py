"""The layered layout of one small piece of a network."""

from __future__ import annotations

from netloupe.layout.effort import DRAWN, Effort
from netloupe.layout.network import Crowded
from netloupe.layout.piece.alignment import main_path, straight_steps
from netloupe.layout.piece.columns import cell_middles
from netloupe.layout.piece.ports import Ports
from netloupe.layout.piece.ranks import far_edges, lane_count, rank
from netloupe.layout.piece.routes import Tracer
from netloupe.layout.piece.rows import Rows
from netloupe.layout.piece.shape import Drawing, Graph, Piece, Style

__all__ = ["Drawing", "Drawings", "Piece", "Style"]


class Drawings(dict[Piece, Drawing | Crowded]):
    """Draws each distinct piece once, when it is first looked up."""

    def __init__(self, style: Style, effort: Effort) -> None:
        super().__init__()
        self.style = style
        self.effort = effort

    def __missing__(self, piece: Piece) -> Drawing | Crowded:
        drawing = self[piece] = _draw(Graph(piece), self.style, self.effort)
        return drawing


def _draw(graph: Graph, style: Style, effort: Effort) -> Drawing | Crowded:
    ranks = rank(graph)
    if far := far_edges(graph, ranks):
        return Crowded(far)
    effort.spend(DRAWN * (graph.count + len(graph.targets) + 2 * lane_count(graph, ranks)))
    rows = Rows(graph, ranks)
    last, path = main_path(graph, rows)
    straight = straight_steps(graph, rows, path)
    ports = Ports(graph, rows, straight, style)
    return Tracer(graph, rows, ports, cell_middles(rows, ports, straight, last)).drawing(effort)
