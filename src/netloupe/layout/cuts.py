"""Finds where a sequence of boxes can be cut into pieces. Edges refer to positions in it, sorted by target."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.layout.order import longest_paths


def parts(count: int, sources: Sequence[int], targets: Sequence[int], joined: int = 0) -> list[list[int]]:
    """The cut points of each connected component: its first box, the boxes that no edge jumps over, and its last.

    The first `joined` boxes count as one component.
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


class CutFinder:
    """Finds the boxes at which a cut adds no height, because no branch could be drawn beside them."""

    def __init__(self, depths: Sequence[int], sources: Sequence[int], targets: Sequence[int]) -> None:
        self._depths = depths
        self._rises = longest_paths(len(depths), zip(reversed(targets), reversed(sources), strict=True))

    def among(self, cuts: list[int]) -> list[int]:
        """The inner cuts that are further from the start than all earlier boxes, and from the end than
        all later ones.
        """
        first, last = cuts[0], cuts[-1]
        depths, rises = self._depths, self._rises
        deepest = _running_maximum(depths[first:last])
        highest = _running_maximum(rises[last:first:-1])
        return [
            cut for cut in cuts[1:-1] if depths[cut] > deepest[cut - first - 1] and rises[cut] > highest[last - cut - 1]
        ]


def _running_maximum(numbers: Sequence[int]) -> list[int]:
    most = 0
    return [most := number if number > most else most for number in numbers]
