"""Whether matched layers read from matched layers, and which unmatched stretches stand in for each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice, zip_longest

from netloupe.analysis.diff.result import Change
from netloupe.analysis.diff.vertex import Link, Vertex

Owners = Mapping[Vertex, int]
"""The number of the match that each matched vertex, of either side, is in."""

_Origin = tuple[int, int | None]
"""A match, and its output where that is certain."""

_COMMUTATIVE = ("add", "mul", "max", "min")
_MOST_ORIGINS = 32
_WIDEST_REPLACEMENT = 8


def replacements(left: Sequence[Vertex], right: Sequence[Vertex], owners: Owners) -> Iterator[list[list[Vertex]]]:
    """Small connected stretches of unmatched layers, one on each side, between the same matched layers."""
    by_border: defaultdict[object, tuple[list[list[Vertex]], list[list[Vertex]]]] = defaultdict(lambda: ([], []))
    for side, vertices in enumerate((left, right)):
        for stretch in _stretches(vertices, owners):
            before = frozenset(owners[link.source] for v in stretch for link in v.links if link.source in owners)
            after = frozenset(owners[reader] for v in stretch for reader in v.readers if reader in owners)
            if before and len(stretch) <= _WIDEST_REPLACEMENT:
                by_border[before, after][side].append(stretch)
    return ([ours[0], theirs[0]] for ours, theirs in by_border.values() if len(ours) == len(theirs) == 1)


def _stretches(vertices: Sequence[Vertex], owners: Owners) -> Iterator[list[Vertex]]:
    free = dict.fromkeys(vertex for vertex in vertices if vertex not in owners and vertex.node)
    for start in list(free):
        if start in free:
            del free[start]
            stretch = [start]
            for vertex in stretch:
                for neighbour in (*vertex.readers, *(link.source for link in vertex.links)):
                    if neighbour in free:
                        del free[neighbour]
                        stretch.append(neighbour)
            yield sorted(stretch, key=lambda vertex: vertex.index)


class Wiring:
    def __init__(self, vertices: Sequence[Vertex], owners: Owners, replaced: Container[int]) -> None:
        """An unmatched layer is looked through, so that adding or removing one is not also a change of wiring."""
        self._owners = owners
        self._replaced = replaced
        self._behind: dict[Vertex, frozenset[_Origin]] = {}
        for vertex in vertices:
            if vertex not in owners:
                origins = dict.fromkeys(origin for link in vertex.links for origin in self._origins(link))
                self._behind[vertex] = frozenset(islice(origins, _MOST_ORIGINS))

    def _origins(self, link: Link) -> frozenset[_Origin]:
        source = link.source
        if source not in self._owners:
            return self._behind.get(source, frozenset())
        number = self._owners[source]
        return frozenset([(number, None if number in self._replaced else link.port)])

    def _agree(self, left: Link, right: Link) -> bool:
        ours, theirs = self._origins(left), self._origins(right)
        if not ours or not theirs:
            return not (ours and left.source in self._owners) and not (theirs and right.source in self._owners)
        return not ours.isdisjoint(theirs)

    def changes(self, left: Vertex, right: Vertex) -> Iterator[Change]:
        ours, theirs = list(left.links), list(right.links)
        if len(ours) != len(theirs) or (left.family in _COMMUTATIVE and len(ours) <= _MOST_ORIGINS):
            ours, theirs = self._unpaired(ours, theirs)
        for a, b in zip_longest(ours, theirs):
            if a and b and self._agree(a, b):
                continue
            # An input that only an added or removed layer feeds has come or gone with that layer.
            if (a and b) or (a or b).source in self._owners:
                position = left.links.index(a) if a else right.links.index(b)
                name = f"input {position + 1}" if max(len(left.links), len(right.links)) > 1 else "input"
                sides = _describe(a), _describe(b)
                yield Change("wiring", name, *sides, "reads another layer of that name" if sides[0] == sides[1] else "")

    def _unpaired(self, ours: list[Link], theirs: list[Link]) -> tuple[list[Link], list[Link]]:
        """Without the links that both have, in whatever order. Direct ones go first, being the surer."""
        lone = []
        for link in sorted(ours, key=lambda link: link.source not in self._owners):
            near = sorted(theirs[:_MOST_ORIGINS], key=lambda other: other.source not in self._owners)
            twin = next((other for other in near if self._agree(link, other)), None)
            if twin is None:
                lone.append(link)
            else:
                theirs.remove(twin)
        return lone, theirs


def _describe(link: Link | None) -> str:
    if link is None:
        return "none"
    return f"{link.source.name} (output {link.port + 1})" if len(link.source.outputs) > 1 else link.source.name
