"""Growing a matching outwards from the pairs that are known, the best-supported pair first."""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from netloupe.analysis.diff.signatures import Keys, Web
from netloupe.analysis.diff.vertex import Vertex

_Edges = Mapping[Vertex, Sequence[tuple[Vertex, int]]]
_Nearby = dict[Vertex, tuple[int, int]]
"""Unmatched vertices near a matched one, each with its distance and the port of its edge."""

_FURTHEST = 4
_MOST_NEARBY = 12


class Spreader:
    def __init__(self, left: Web, right: Web, portraits: Keys, outlines: Keys) -> None:
        self._left, self._right = left, right
        self._portraits, self._outlines = portraits, outlines
        self._candidates: list[tuple[tuple[int, ...], Vertex, Vertex]] = []
        self._ticks = itertools.count()

    def spread_from(self, vertices: Iterable[Vertex]) -> None:
        """`vertices` are on the left; those without a partner are passed over."""
        for vertex in vertices:
            if vertex.partner in self._right.sources and vertex in self._left.sources and vertex.partner:
                self._propose_around(vertex, vertex.partner)
        while self._candidates:
            _, first, second = heapq.heappop(self._candidates)
            if first.partner is None and second.partner is None:
                first.partner, second.partner = second, first
                self._propose_around(first, second)

    def _propose_around(self, first: Vertex, second: Vertex) -> None:
        for ours, theirs in ((self._left.readers, self._right.readers), (self._left.sources, self._right.sources)):
            near_first = _nearby(first, ours)
            near_second = _nearby(second, theirs) if near_first else {}
            # Of equals the latest wins, so that one of two twin branches is finished before the other is begun.
            for a, b in reversed(list(self._plausible(near_first, near_second))):
                distance = near_first[a][0] + near_second[b][0]
                same_outline = self._outlines[a] == self._outlines[b]
                if a.may_match(b) and (distance == 2 or same_outline):
                    likeness = 2 * (self._portraits[a] == self._portraits[b]) + same_outline
                    same_port = near_first[a] == near_second[b]
                    support = 2 * self._agreement(a, b) + likeness - (distance > 2)
                    rank = (-support, distance, -same_port, -(a.name == b.name), -next(self._ticks))
                    heapq.heappush(self._candidates, (rank, a, b))

    def _plausible(self, ours: _Nearby, theirs: _Nearby) -> Iterator[tuple[Vertex, Vertex]]:
        """All pairs; around a hub, only look-alikes in their order."""
        if len(ours) * len(theirs) <= _MOST_NEARBY**2:
            yield from itertools.product(ours, theirs)
            return
        for keys in (self._portraits, self._outlines):
            groups: defaultdict[Hashable, tuple[list[Vertex], list[Vertex]]] = defaultdict(lambda: ([], []))
            for side, vertices in enumerate((ours, theirs)):
                for vertex in vertices:
                    groups[keys[vertex]][side].append(vertex)
            for firsts, seconds in groups.values():
                yield from zip(firsts, seconds, strict=False)

    def _agreement(self, first: Vertex, second: Vertex) -> int:
        """On how many sides, before and after, the two have matched neighbours in common."""
        count = 0
        for ours, theirs in ((self._left.readers, self._right.readers), (self._left.sources, self._right.sources)):
            partners = {vertex.partner for vertex, _ in ours[first][:_MOST_NEARBY]}
            count += any(vertex in partners for vertex, _ in theirs[second][:_MOST_NEARBY])
        return count


def _nearby(start: Vertex, edges: _Edges) -> _Nearby:
    found: _Nearby = {}
    frontier = [start]
    for distance in range(1, _FURTHEST + 1):
        reached = []
        for vertex in frontier:
            for neighbour, port in edges[vertex][: None if distance == 1 else _MOST_NEARBY]:
                if (
                    neighbour.partner is None
                    and neighbour not in found
                    and (distance == 1 or len(found) < _MOST_NEARBY)
                ):
                    found[neighbour] = distance, port
                    reached.append(neighbour)
        frontier = reached
    return found
