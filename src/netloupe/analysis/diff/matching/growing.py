"""Growing a matching outwards from the pairs that are known, the best-supported pair first."""

from __future__ import annotations

import heapq
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator

from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.matching.adjacency import Adjacency, Neighbours
from netloupe.analysis.diff.matching.keys import Keys, may_match

_Nearby = dict[Vertex, tuple[int, int]]
"""Unmatched vertices near a matched one, each with its distance and the port of its edge."""

_MAX_DISTANCE = 4
_MAX_NEARBY = 12


class Grower:
    def __init__(self, left: Adjacency, right: Adjacency, fine: Keys, coarse: Keys) -> None:
        self._left, self._right = left, right
        self._fine, self._coarse = fine, coarse
        self._directions = (left.readers, right.readers), (left.sources, right.sources)
        self._candidates: list[tuple[tuple[int, ...], Vertex, Vertex]] = []
        self._ticks = itertools.count()

    def grow_from(self, vertices: Iterable[Vertex]) -> None:
        """Pairs outwards from these left vertices. Those without a partner are skipped."""
        for vertex in vertices:
            if vertex.partner and vertex.partner in self._right.sources and vertex in self._left.sources:
                self._propose_around(vertex, vertex.partner)
        while self._candidates:
            _, first, second = heapq.heappop(self._candidates)
            if first.partner is None and second.partner is None:
                first.partner, second.partner = second, first
                self._propose_around(first, second)

    def _propose_around(self, first: Vertex, second: Vertex) -> None:
        for ours, theirs in self._directions:
            if all(neighbour.partner for neighbour, _ in ours[first]):
                continue
            near_first, near_second = _nearby(first, ours), _nearby(second, theirs)
            # The latest candidate wins a tie, so that one of two identical branches is finished before the next.
            for a, b in reversed(list(self._plausible(near_first, near_second))):
                distance = near_first[a][0] + near_second[b][0]
                looks_alike = self._coarse[a] == self._coarse[b]
                if a.family != "input" and may_match(a, b) and (distance == 2 or looks_alike):
                    similarity = 2 * (self._fine[a] == self._fine[b]) + looks_alike
                    same_port = near_first[a] == near_second[b]
                    support = 2 * self._agreement(a, b) + similarity - (distance > 2)
                    sources = (side.sources[v][:_MAX_NEARBY] for side, v in ((self._left, a), (self._right, b)))
                    same_sources = operator.eq(*([self._coarse[source] for source, _ in each] for each in sources))
                    rank = (-support, distance, -same_sources, -same_port, -(a.name == b.name), -next(self._ticks))
                    heapq.heappush(self._candidates, (rank, a, b))

    def _plausible(self, ours: _Nearby, theirs: _Nearby) -> Iterator[tuple[Vertex, Vertex]]:
        """The candidate pairs: all combinations or, if there are too many, only look-alikes in their order."""
        if len(ours) * len(theirs) <= _MAX_NEARBY**2:
            yield from itertools.product(ours, theirs)
            return
        for keys in (self._fine, self._coarse):
            groups: defaultdict[int, tuple[list[Vertex], list[Vertex]]] = defaultdict(lambda: ([], []))
            for side, vertices in enumerate((ours, theirs)):
                for vertex in vertices:
                    groups[keys[vertex]][side].append(vertex)
            for firsts, seconds in groups.values():
                yield from zip(firsts, seconds, strict=False)

    def _agreement(self, first: Vertex, second: Vertex) -> int:
        """In how many directions (0 to 2: sources and readers) the two vertices have neighbours that are partners."""
        count = 0
        for ours, theirs in self._directions:
            partners = {vertex.partner for vertex, _ in ours[first][:_MAX_NEARBY]}
            count += any(vertex in partners for vertex, _ in theirs[second][:_MAX_NEARBY])
        return count


def _nearby(start: Vertex, edges: Neighbours) -> _Nearby:
    found: _Nearby = {}
    frontier = [start]
    for distance in range(1, _MAX_DISTANCE + 1):
        reached = []
        for vertex in frontier:
            for neighbour, port in edges[vertex][: None if distance == 1 else _MAX_NEARBY]:
                if neighbour.partner is None and neighbour not in found and (distance == 1 or len(found) < _MAX_NEARBY):
                    found[neighbour] = distance, port
                    reached.append(neighbour)
        frontier = reached
    return found
