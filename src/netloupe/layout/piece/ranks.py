"""Gives each box of a piece its row, and finds the edges that cross too many rows."""

from __future__ import annotations

from netloupe.layout.piece.shape import Graph

MAX_SPAN = 250
"""Most rows that an edge may cross. A longer line is too hard to follow."""
LANE_BUDGET = 6000
"""Most row crossings of all trunks in a piece, in addition to two for each box."""
NEAR = 12
MANY_READERS = 6


def rank(graph: Graph) -> list[int]:
    """The row of each box, chosen so that branches start at their fork and side inputs end at their reader."""
    heads, feet = graph.piece.heads, graph.piece.feet
    ranks = _lowest_ranks(graph)
    leaves = {box for box in range(heads, graph.count) if not graph.inputs[box] and _reader_count(graph, box) == 1}
    for box in range(heads, graph.count):
        edges = [edge for edge in graph.inputs[box] if graph.sources[edge] not in leaves]
        if edges:
            highest = max([ranks[graph.sources[edge]] for edge in edges]) + 1
            if len(edges) < len(graph.inputs[box]) and heads:
                highest = max(highest, 2)
            if ranks[box] - highest <= NEAR or not _hangs_on_trunk(graph, box, edges):
                ranks[box] = highest
    for box in leaves:
        ranks[box] = ranks[graph.targets[graph.value_edges[graph.outputs[box][0]][0]]] - 1
    if feet:
        first, height = graph.count - feet, graph.heights[-1]
        above = [ranks[box] + (not 0 < graph.heights[box] <= height) for box in range(first)]
        ranks[first:] = [max(above + ranks[first:])] * feet
    rows = {old: new for new, old in enumerate(sorted(set(ranks)))}
    return [rows[old] for old in ranks]


def _lowest_ranks(graph: Graph) -> list[int]:
    """The lowest possible row of each box, except that the piece's heads have row 0 to themselves."""
    heads = graph.piece.heads
    ranks = [0] * graph.count
    for source, target in zip(reversed(graph.sources), reversed(graph.targets), strict=True):
        ranks[source] = min(ranks[source], ranks[target] - 1)
    shift = bool(heads) - min(ranks[heads:], default=0)
    return [0] * heads + [row + shift for row in ranks[heads:]]


def _reader_count(graph: Graph, box: int) -> int:
    return sum(len(graph.value_edges[value]) for value in graph.outputs[box])


def _hangs_on_trunk(graph: Graph, box: int, edges: list[int]) -> bool:
    """Whether a box should stay just above its reader, because the trunks of its inputs run down that far anyway."""
    return bool(graph.outputs[box]) and all(
        len(graph.value_edges[graph.edge_values[edge]]) >= MANY_READERS for edge in edges
    )


def lane_count(graph: Graph, ranks: list[int]) -> int:
    lowest = (max([ranks[graph.targets[edge]] for edge in edges]) for edges in graph.value_edges)
    return sum(row - ranks[graph.sources[edges[0]]] - 1 for row, edges in zip(lowest, graph.value_edges, strict=True))


def far_edges(graph: Graph, ranks: list[int]) -> list[int]:
    """The edges to replace with stubs, longest first, so that the piece stays within its budget."""
    spans = [ranks[t] - ranks[s] for s, t in zip(graph.sources, graph.targets, strict=True)]
    long_values = [edges for edges in graph.value_edges if any(spans[e] > 1 for e in edges)]

    def lanes(limit: int) -> int:
        return sum(max([spans[e] - 1 for e in edges if spans[e] <= limit], default=0) for edges in long_values)

    limit = MAX_SPAN
    while lanes(limit) > LANE_BUDGET + 2 * graph.count:
        limit = max(1, limit * 2 // 3)
    # Once a value needs a stub, its other distant readers use stubs too.
    return [
        edge
        for edges in long_values
        if any(spans[e] > limit for e in edges)
        for edge in edges
        if spans[edge] > min(limit, NEAR)
    ]
