"""Repeating a converter's rewrites of the whole graph on both sides, where only one side has had them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.vertices import Edge, Operand, OperationGraph, Vertex

_REPEATABLE = (ops.Activation, ops.Clip, ops.Unary, ops.Binary, ops.Pad, ops.Pool, ops.AdaptivePool, ops.Reduce)
"""Their results follow from their inputs alone."""
_MAX_JOINED = 256


def repeated(graph: OperationGraph) -> dict[Vertex, Vertex]:
    """Each vertex that does the same as an earlier one to the same values, with that one."""
    firsts: dict[Hashable, Vertex] = {}
    repeats: dict[Vertex, Vertex] = {}

    def value(x: Edge) -> Hashable:
        return repeats.get(x.source, x.source), x.port, x.roundings, x.codes, *(move[:2] for move in x.moves)

    for vertex in graph.vertices:
        is_plain = len(vertex.edges) == len(vertex.operands) and not vertex.steps and vertex.node not in graph.inexact
        if is_plain and isinstance(vertex.op, _REPEATABLE):
            first = firsts.setdefault((vertex.op, *map(value, vertex.edges)), vertex)
            if first is not vertex:
                repeats[vertex] = first
    return repeats


def merge_repeated(graph: OperationGraph, repeats: dict[Vertex, Vertex]) -> None:
    """Leaves the repeats without readers."""
    for x in (*(edge for vertex in graph.vertices for edge in vertex.edges), *graph.operands.values()):
        if isinstance(x, Edge):
            x.source = repeats.get(x.source, x.source)


def nested_concats(graph: OperationGraph) -> list[Vertex]:
    """The concatenations that take in the whole result of another along the same axis."""
    return [
        vertex
        for vertex in graph.vertices
        if isinstance(vertex.op, ops.Concat) and any(_is_inner(x, vertex) for x in vertex.edges)
    ]


def flatten_concats(concats: Sequence[Vertex]) -> None:
    """Leaves the inner ones without readers."""
    for outer in concats:
        operands: list[Operand] = []
        steps: list[Vertex] = []
        for x in outer.operands:
            if isinstance(x, Edge) and _is_inner(x, outer) and len(x.source.operands) <= _MAX_JOINED:
                parts = x.source.operands
                operands += (replace(through(x, y), fact=y.fact) if isinstance(y, Edge) else y for y in parts)
                steps += x.source.steps or [x.source]
            else:
                operands.append(x)
        outer.steps = [*steps, replace(outer, readers=[])]
        outer.read(operands)


def _is_inner(x: Edge, outer: Vertex) -> bool:
    inner, rank = x.source.op, len(x.fact.shape or ())
    if not (isinstance(inner, ops.Concat) and isinstance(outer.op, ops.Concat) and rank):
        return False
    return (inner.axis - outer.op.axis) % rank == 0 and len(x.source.readers) == 1 and not (x.moves or x.codes)
