"""Finds unpaired vertices that replace each other, to report them as one changed operator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from netloupe.analysis.diff.comparing.groups import Group
from netloupe.analysis.diff.comparing.pointwise import function_text
from netloupe.analysis.diff.comparing.settings import operation_name
from netloupe.analysis.diff.graph.vertices import Vertex

_MAX_REPLACED = 12


def replacements(
    left: Sequence[Vertex], right: Sequence[Vertex], groups: Mapping[Vertex, Group]
) -> Iterator[tuple[list[Vertex], list[Vertex]]]:
    """Pairs small connected sets of unpaired vertices, one from each side, that lie between the same groups."""
    by_border: dict[object, tuple[list[list[Vertex]], list[list[Vertex]]]] = {}
    for side, vertices in enumerate((left, right)):
        for members in _connected(vertices):
            before = frozenset(groups[e.source] for v in members for e in v.edges if e.source in groups)
            after = frozenset(groups[reader] for v in members for reader in v.readers if reader in groups)
            if before and len(members) <= _MAX_REPLACED:
                by_border.setdefault((before, after), ([], []))[side].append(members)
    return ((ours[0], theirs[0]) for ours, theirs in by_border.values() if len(ours) == len(theirs) == 1)


def vertex_text(vertices: Sequence[Vertex]) -> str:
    """A short description of what these vertices compute, for a report."""
    if all(vertex.is_pointwise for vertex in vertices):
        return function_text(vertices)
    return " + ".join(_name(vertex) for vertex in vertices)


def _name(vertex: Vertex) -> str:
    if vertex.is_opaque and vertex.node:
        return vertex.node.op
    if vertex.is_pointwise or vertex.op is None:
        return function_text([vertex])
    return operation_name(vertex.op) if hasattr(vertex.op, "function") else vertex.family.replace("_", " ")


def _connected(vertices: Sequence[Vertex]) -> Iterator[list[Vertex]]:
    free = dict.fromkeys(vertices)
    for start in vertices:
        if start in free:
            del free[start]
            members = [start]
            for vertex in members:
                for neighbour in (*vertex.readers, *(edge.source for edge in vertex.edges)):
                    if neighbour in free:
                        del free[neighbour]
                        members.append(neighbour)
            yield sorted(members, key=lambda vertex: vertex.index)
