"""The neighbours of each vertex, and hashes of all that lies before and after it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe.analysis.diff.elements.moves import SELECTIONS, selections
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.matching.keys import Keys

Neighbours = dict[Vertex, list[tuple[Vertex, int]]]


class Adjacency:
    def __init__(self, vertices: Sequence[Vertex], skip: Callable[[Vertex], bool] | None = None) -> None:
        """The `skip` vertices, each of which has one input, are left out, and edges pass straight through them."""
        self.sources: Neighbours = {}
        """Each vertex's sources, with a number that identifies the output, or the slice of it, that is read."""
        self.readers: Neighbours = {}
        """Each vertex's readers, with the position of the reader's input, or 0 where the order does not matter."""
        stand_ins: dict[Vertex, tuple[Vertex, int]] = {}
        for vertex in vertices:
            direct = []
            for edge in vertex.edges:
                source, port = stand_ins.get(edge.source) or (edge.source, edge.port)
                direct.append((source, hash((port, start)) if edge.moves and (start := _start(edge)) else port))
            if skip and skip(vertex):
                stand_ins[vertex] = direct[0]
                continue
            self.sources[vertex], self.readers[vertex] = direct, []
            is_ordered = len(direct) > 1 and not vertex.is_commutative
            for position, (source, _) in enumerate(direct):
                self.readers[source].append((vertex, position * is_ordered))
        self.vertices = list(self.sources)

    def ancestor_hashes(self, keys: Keys) -> dict[Vertex, int]:
        """A hash of each vertex's key and of everything that the vertex depends on."""
        hashes: dict[Vertex, int] = {}
        for vertex, sources in self.sources.items():
            before = [(hashes[source], port) for source, port in sources]
            if len(before) == 2 and vertex.is_commutative:
                before.sort()
            elif vertex.family == "input":
                before = [(min(id(vertex), id(vertex.partner or vertex)), 0)]
            hashes[vertex] = hash((keys[vertex], *before))
        return hashes

    def descendant_hashes(self, keys: Keys) -> dict[Vertex, int]:
        """A hash of each vertex's key and of everything that depends on the vertex."""
        hashes: dict[Vertex, int] = {}
        for vertex in reversed(self.vertices):
            after = [(hashes[reader], position) for reader, position in self.readers[vertex]]
            after.sort()
            hashes[vertex] = hash((keys[vertex], *after))
        return hashes


def _start(edge: Edge) -> tuple[int, ...]:
    """The start indices of the slices on an edge, which distinguish slices of one value in any layout."""
    moves = [move for move in edge.moves if isinstance(move.op, SELECTIONS)]
    takes = [take for move in moves for take in selections(move.op, move.output, move.before.shape)]
    return tuple(sorted(take.indices[0] for take in takes if take.indices and take.indices[0]))
