"""Linear orders of boxes: one that breaks cycles, and one in which few edges are long."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import itemgetter, lt
from typing import TypeVar

T = TypeVar("T")


def gather(table: Sequence[T], indices: Sequence[int]) -> tuple[T, ...]:
    """`table[index]` for each index, about three times as fast as a loop."""
    if indices == range(len(table)):
        return tuple(table)
    return itemgetter(*indices)(table) if len(indices) > 1 else tuple(table[index] for index in indices)


def ascending(keys: Sequence[int]) -> Sequence[int]:
    """The indices that sort these keys stably. The keys are usually sorted already, which is the fast path."""
    indices = range(len(keys))
    return indices if sorted(keys) == list(keys) else sorted(indices, key=keys.__getitem__)


def inverse(order: Sequence[int]) -> Sequence[int]:
    """The inverse of a permutation: the position of each item."""
    if order == range(len(order)):
        return order
    places = [0] * len(order)
    for place, item in enumerate(order):
        places[item] = place
    return places


def tally(count: int, boxes: Iterable[int]) -> list[int]:
    """How often each box occurs."""
    counts = [0] * count
    for box in boxes:
        counts[box] += 1
    return counts


def longest_paths(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """The length of the longest path to each box. All edges into a box must come before those out of it."""
    lengths = [0] * count
    for source, target in edges:
        if lengths[source] >= lengths[target]:
            lengths[target] = lengths[source] + 1
    return lengths


class Flow:
    """The orders and depths that follow from the edges' directions. They are cached, since several steps use them."""

    def __init__(self, count: int, sources: Sequence[int], targets: Sequence[int]) -> None:
        self._count, self._sources, self._targets = count, sources, targets

    @cached_property
    def _places(self) -> Sequence[int] | None:
        """Each box's position in an order where only edges that close a cycle run backwards; `None` if already so."""
        if all(map(lt, self._sources, self._targets)):
            return None
        successors = _Neighbours(self._count, self._sources, self._targets)
        fed = set(self._targets)
        seen = bytearray(self._count)
        finished: list[int] = []
        for root in sorted(range(self._count), key=fed.__contains__):
            finished += successors.walk(root, seen)
        finished.reverse()
        return inverse(finished)

    def backward_edges(self) -> list[int]:
        """Edges whose reversal leaves no cycle."""
        places = self._places
        if places is None:
            return []
        ends = enumerate(zip(self._sources, self._targets, strict=True))
        return [edge for edge, (source, target) in ends if places[source] > places[target]]

    @cached_property
    def depths(self) -> list[int]:
        """The length of the longest path to each box, without edges that close a cycle."""
        places, sources, targets = self._places, self._sources, self._targets
        edges = ascending(targets if places is None else gather(places, targets))
        if places is not None:
            edges = [edge for edge in edges if places[sources[edge]] < places[targets[edge]]]
        return longest_paths(self._count, zip(gather(sources, edges), gather(targets, edges), strict=True))

    def reading_order(self) -> Sequence[int]:
        """An order of an acyclic graph's boxes, with side inputs just before their reader and side outputs just after
        their producer. Connected components follow one another, the longest first.
        """
        count, depths = self._count, self.depths
        predecessors = _Neighbours(count, self._targets, self._sources)
        predecessors.prefer(depths)
        sinks = sorted(set(range(count)).difference(self._sources))
        sinks.sort(key=depths.__getitem__, reverse=True)
        seen = bytearray(count)
        order = predecessors.walk(sinks[0], seen) if sinks else []
        if len(sinks) > 1:
            anchors = [-1] * count
            for place, box in enumerate(order):
                anchors[box] = place
            for sink in sinks[1:]:
                branch = predecessors.walk(sink, seen)
                anchor = max((anchors[each] for box in branch for each in predecessors.of(box)), default=-1)
                for place, box in enumerate(branch, len(order)):
                    anchors[box] = place if anchor < 0 else anchor
                order += branch
            order.sort(key=anchors.__getitem__)
        return range(count) if order == sorted(order) else order


class _Neighbours:
    """Each box's neighbours in one flat list: a list for each would keep the garbage collector busy."""

    def __init__(self, count: int, owners: Sequence[int], others: Sequence[int]) -> None:
        self._degrees = tally(count, owners)
        self._starts = [0, *accumulate(self._degrees)]
        self._boxes = list(gather(others, ascending(owners)))

    def of(self, box: int) -> list[int]:
        return self._boxes[self._starts[box] : self._starts[box + 1]]

    def prefer(self, ranks: Sequence[int]) -> None:
        """Make walks visit the neighbour with the highest rank first, and the earliest one in a tie."""
        for start, degree in zip(self._starts, self._degrees, strict=False):
            if degree > 1:
                span = slice(start, start + degree)
                self._boxes[span] = sorted(self._boxes[span], key=ranks.__getitem__, reverse=True)[::-1]

    def walk(self, root: int, seen: bytearray) -> list[int]:
        """The unseen boxes that the root reaches, in depth-first post-order. The last neighbour is visited first."""
        boxes, starts, degrees = self._boxes, self._starts, self._degrees
        finished = []
        stack = [root]
        while stack:
            box = stack.pop()
            if box < 0:
                finished.append(~box)
                continue
            while not seen[box]:
                seen[box] = 1
                stack.append(~box)
                if degrees[box] == 1:
                    box = boxes[starts[box]]
                else:
                    stack += boxes[starts[box] : starts[box + 1]]
        return finished
