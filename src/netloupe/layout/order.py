"""Linear orders of boxes: one that breaks cycles, and one in which few edges jump far."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import lt


def inverse(order: Sequence[int]) -> list[int]:
    """For each item of a permutation, its place in it."""
    places = [0] * len(order)
    for place, item in enumerate(order):
        places[item] = place
    return places


def flow_places(count: int, sources: Sequence[int], targets: Sequence[int]) -> list[int] | None:
    """Each box's place in an order where only edges that close a cycle run backwards.

    None stands for the boxes' own order, if that will do.
    """
    if all(map(lt, sources, targets)):
        return None
    successors = _Neighbours(count, range(len(sources)), sources, targets)
    fed = set(targets)
    seen = bytearray(count)
    finished: list[int] = []
    for root in sorted(range(count), key=fed.__contains__):
        finished += successors.walk(root, seen)
    finished.reverse()
    return inverse(finished)


def backward_edges(count: int, sources: Sequence[int], targets: Sequence[int]) -> list[int]:
    """Edges whose reversal leaves no cycle."""
    places = flow_places(count, sources, targets)
    if places is None:
        return []
    ends = enumerate(zip(sources, targets, strict=True))
    return [edge for edge, (source, target) in ends if places[source] > places[target]]


def depths(count: int, sources: Sequence[int], targets: Sequence[int]) -> list[int]:
    """The length of the longest path to each box, without edges that close a cycle."""
    places = flow_places(count, sources, targets)
    keys = targets if places is None else [places[target] for target in targets]
    edges = sorted(range(len(targets)), key=keys.__getitem__)
    if places is not None:
        edges = [edge for edge in edges if places[sources[edge]] < keys[edge]]
    depth = [0] * count
    for edge in edges:
        below, target = depth[sources[edge]] + 1, targets[edge]
        if below > depth[target]:
            depth[target] = below
    return depth


def reading_order(count: int, sources: Sequence[int], targets: Sequence[int]) -> list[int]:
    """The boxes of an acyclic graph with side inputs just before their reader, side outputs just
    after their producer, and unconnected parts one after another, the longest first.
    """
    depth = depths(count, sources, targets)
    source_depths = [depth[source] for source in sources]
    # The walk takes the last predecessor first: the deepest, and of equals the first port's.
    edges = sorted(range(len(sources) - 1, -1, -1), key=source_depths.__getitem__)
    predecessors = _Neighbours(count, edges, targets, sources)

    sinks = sorted(set(range(count)).difference(sources))
    sinks.sort(key=depth.__getitem__, reverse=True)
    seen = bytearray(count)
    order: list[int] = []
    anchors = [-1] * count
    for sink in sinks:
        branch = predecessors.walk(sink, seen)
        anchor = -1
        if order:
            anchor = max((anchors[p] for box in branch for p in predecessors.of(box)), default=-1)
        for place, box in enumerate(branch, len(order)):
            anchors[box] = place if anchor < 0 else anchor
        order += branch
    order.sort(key=anchors.__getitem__)
    return order


class _Neighbours:
    """Each box's neighbours in one flat list: a list for each would keep the garbage collector busy."""

    def __init__(self, count: int, edges: Iterable[int], owners: Sequence[int], others: Sequence[int]) -> None:
        degrees = [0] * count
        for owner in owners:
            degrees[owner] += 1
        self._starts = [0, *accumulate(degrees)]
        self._boxes = [others[edge] for edge in sorted(edges, key=owners.__getitem__)]

    def of(self, box: int) -> list[int]:
        return self._boxes[self._starts[box] : self._starts[box + 1]]

    def walk(self, root: int, seen: bytearray) -> list[int]:
        """The unseen boxes within reach of the root, each after those that it leads to."""
        boxes, starts = self._boxes, self._starts
        finished = []
        stack = [root]
        while stack:
            box = stack.pop()
            if box < 0:
                finished.append(~box)
            elif not seen[box]:
                seen[box] = 1
                stack.append(~box)
                stack += boxes[starts[box] : starts[box + 1]]
        return finished
