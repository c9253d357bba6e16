"""Traces edges back, to find whether two matched operations read the same elements of matched values."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Literal, NamedTuple

from msgspec import Struct

from netloupe.analysis.diff.comparing.groups import Group, Layout, MovePair
from netloupe.analysis.diff.elements.alignment import IDENTITY, by_maps
from netloupe.analysis.diff.elements.maps import ElementMap
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.following import map_after
from netloupe.analysis.diff.graph.vertices import Edge, Move, Rounding, Vertex
from netloupe.analysis.diff.result import IncomparableError

_MAX_ORIGINS = 32
_MAX_MOVES = 256
_MAX_SUSPECTS = 8
LOST = Layout(None)
SAME = Layout(IDENTITY)


class Trace(NamedTuple):
    """An edge, followed back to the matched vertex that its elements come from."""

    source: Vertex
    port: int
    moves: tuple[Move, ...] = ()
    roundings: tuple[Rounding, ...] = ()
    origins: frozenset[Vertex] | None = None
    """Set only if `source` is unpaired: the paired vertices that feed it, each named by the left one of its pair."""


class Link(Struct):
    """The result of tracing a left and a right edge back, and comparing what they hold."""

    state: Literal["aligned", "rewired", "moved", "unfollowed", "interrupted"]
    """How the two edges relate:

    - "aligned": they hold the same elements of matched values.
    - "rewired": they come from vertices that are not matched with each other.
    - "moved": they hold different elements of matched values.
    - "unfollowed": their sources match, but the order of their elements is not known.
    - "interrupted": a vertex on the way has no counterpart.
    """
    layout: Layout = LOST
    left: Trace | None = None
    right: Trace | None = None
    move_pair: MovePair | None = None


class Tracer:
    """Follows edges back to the groups that have been compared already."""

    def __init__(self) -> None:
        self.anchors: dict[Vertex, Group] = {}
        """The group of each anchor, which is a vertex whose outputs the group's `layouts` describe."""
        self.groups: dict[Vertex, Group] = {}
        """The group of every settled vertex: the anchors, and the vertices that are fused with them."""
        self.on_left: dict[Vertex, Vertex] = {}
        """Maps both anchors of a group to the left one, which identifies the pair."""
        self._behind: dict[Vertex, Trace] = {}

    def link(self, left: Edge, right: Edge) -> Link:
        group = self.anchors.get(left.source)
        is_direct = not (left.moves or right.moves or left.roundings or right.roundings)
        if is_direct and group and group is self.anchors.get(right.source) and left.port == right.port:
            return Link("aligned", _layout(group, left))
        ours, theirs = self.trace(left), self.trace(right)
        if ours.origins is not None or theirs.origins is not None:
            a, b = (t.origins if t.origins is not None else {self.on_left.get(t.source)} for t in (ours, theirs))
            return Link("interrupted" if a & b or not (a and b) else "rewired", LOST, ours, theirs)
        group = self.anchors.get(ours.source)
        if group is None or group is not self.anchors.get(theirs.source) or ours.port != theirs.port:
            return Link("rewired", LOST, ours, theirs)
        return _follow(_layout(group, ours), ours, theirs)

    def trace(self, edge: Edge) -> Trace:
        """Follows an edge back, through vertices that are fused with others or have no counterpart."""
        pending = [edge.source]
        while pending:
            vertex = pending[-1]
            if self._is_open(vertex):
                if earlier := [edge.source for edge in vertex.edges if self._is_open(edge.source)]:
                    pending += earlier
                    continue
                self._behind[vertex] = self._look_through(vertex)
            pending.pop()
        return self._extended(edge)

    def forget(self, vertices: Iterable[Vertex]) -> None:
        """Drops the cached traces through these vertices, which have now found a counterpart."""
        for vertex in vertices:
            self._behind.pop(vertex, None)

    def _is_open(self, vertex: Vertex) -> bool:
        is_end = vertex in self.anchors or (vertex.partner and vertex not in self.groups) or vertex.family == "input"
        return not is_end and vertex not in self._behind

    def _extended(self, edge: Edge) -> Trace:
        earlier = self._behind.get(edge.source)
        if earlier is None:
            return Trace(edge.source, edge.port, edge.moves, edge.roundings)
        roundings = tuple(dict.fromkeys((*earlier.roundings, *edge.roundings)))[-_MAX_MOVES:]
        return earlier._replace(moves=earlier.moves + edge.moves, roundings=roundings)

    def _look_through(self, vertex: Vertex) -> Trace:
        traces = [self._extended(edge) for edge in vertex.edges]
        if vertex.is_pointwise and len(traces[0].moves) < _MAX_MOVES:
            return traces[0]
        each = (trace.origins if trace.origins is not None else [self.on_left.get(trace.source)] for trace in traces)
        origins = dict.fromkeys(origin for origins in each for origin in origins if origin)
        return Trace(vertex, 0, origins=frozenset(islice(origins, _MAX_ORIGINS)))


def _layout(group: Group, edge: Edge | Trace) -> Layout:
    """The layout of an edge's source port. An edge from a vertex without outputs carries no data, so it agrees."""
    return group.layouts[edge.port] if edge.port < len(group.layouts) else LOST if edge.source.outputs else SAME


def _follow(start: Layout, left: Trace, right: Trace) -> Link:
    if not left.moves and not right.moves:
        return Link("aligned", start, left, right)
    move_pair = MovePair(left.moves, right.moves)
    are_alike = [move[:2] for move in left.moves] == [move[:2] for move in right.moves]
    if start.alignment is None or (are_alike and start.alignment == IDENTITY):
        return Link("aligned" if start.alignment else "unfollowed", start, left, right, move_pair)
    try:
        sizes = [known_sizes(side.source.outputs[side.port].shape) for side in (left, right)]
        begin = sizes[0] is not None and sizes[1] is not None and start.alignment.right_map(sizes[0], sizes[1])
        if not begin or sizes[0] is None:
            return Link("unfollowed", LOST, left, right, move_pair)
        maps = map_after(left.moves, ElementMap.identity(sizes[0])), map_after(right.moves, begin)
    except IncomparableError:
        return Link("unfollowed", LOST, left, right, move_pair)
    alignment, move_pair.maps = by_maps(*maps), (left.source.outputs[left.port], *maps)
    suspects = (*start.suspects, move_pair)[-_MAX_SUSPECTS:]
    if alignment is None:
        return Link("moved", Layout(None, suspects), left, right, move_pair)
    return Link("aligned", Layout(alignment, () if alignment == IDENTITY else suspects), left, right, move_pair)
