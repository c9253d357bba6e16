"""Finds where a line of boxes falls apart. Edges are given by place in the line, sorted by target."""

from __future__ import annotations


def parts(count: int, sources: list[int], targets: list[int], joined: int = 0) -> list[list[int]]:
    """For each unconnected part: its first box, those that no edge jumps over, and its last.

    The first `joined` boxes count as one part.
    """
    earliest = [count] * count
    for source, target in zip(sources, targets, strict=True):
        if source < earliest[target]:
            earliest[target] = source
    found: list[list[int]] = []
    reach = count
    for box in range(count - 1, -1, -1):
        if reach > box and box + 1 >= joined:
            found.append([box])
        elif reach >= box and (earliest[box] < box or box == 0 or box >= joined):
            found[-1].append(box)
        if earliest[box] < reach:
            reach = earliest[box]
    return [cuts[::-1] for cuts in reversed(found)]


class Waists:
    """Tells the boxes at which a cut costs no height, since no branch could run beside them."""

    def __init__(self, count: int, sources: list[int], targets: list[int]) -> None:
        self._depths = depths = [0] * count
        self._rises = rises = [0] * count
        for source, target in zip(sources, targets, strict=True):
            if depths[source] >= depths[target]:
                depths[target] = depths[source] + 1
        for source, target in zip(reversed(sources), reversed(targets), strict=True):
            if rises[target] >= rises[source]:
                rises[source] = rises[target] + 1

    def among(self, cuts: list[int]) -> list[int]:
        """Those of a part's inner cuts that are deeper than all before them and higher than all after."""
        first, last = cuts[0], cuts[-1]
        depths, rises = self._depths, self._rises
        deepest = _running_maximum(depths[first:last])
        highest = _running_maximum(rises[last:first:-1])
        return [
            cut for cut in cuts[1:-1] if depths[cut] > deepest[cut - first - 1] and rises[cut] > highest[last - cut - 1]
        ]


def _running_maximum(numbers: list[int]) -> list[int]:
    most = 0
    return [most := number if number > most else most for number in numbers]
