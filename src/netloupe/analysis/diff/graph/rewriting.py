"""Replacing vertices of a finished graph by other operations."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.vertices import Edge, Operand, OperationGraph, Vertex, live_vertices
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.result import IncomparableError
from netloupe.ops import ShapeError

Rule = Callable[[Writer, Vertex], Sequence[Operand] | None]
"""A rewrite rule adds the replacement for a vertex and returns its outputs, or returns `None` to keep the vertex.

An output for which the rule gives no edge must have no readers.
"""


def rewrite(graph: OperationGraph, family: str, rule: Rule) -> bool:
    """Applies a rule to each vertex of a family. True if it has replaced any."""
    if not any(vertex.family == family for vertex in graph.vertices):
        return False
    out = Writer(is_converted=True)
    stand_ins: dict[Vertex, Sequence[Operand]] = {}

    def current(x: Operand) -> Operand:
        if not isinstance(x, Edge) or x.source not in stand_ins:
            return x
        new = stand_ins[x.source][x.port]
        return through(x, new) if isinstance(new, Edge) else None

    for vertex in graph.vertices:
        if stand_ins and any(edge.source in stand_ins for edge in vertex.edges):
            vertex.read(list(map(current, vertex.operands)))
        out.vertices.append(vertex)
        if vertex.family == family and vertex.node and vertex.edges and not vertex.is_opaque:
            out.node = vertex.node
            try:
                if results := rule(out, vertex):
                    stand_ins[vertex] = results
            except (IncomparableError, ShapeError):
                pass
    if stand_ins:
        graph.operands = {value: current(x) for value, x in graph.operands.items()}
        graph.vertices = live_vertices(out.vertices)
    return bool(stand_ins)
