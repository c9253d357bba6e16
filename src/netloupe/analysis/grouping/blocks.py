"""Finds blocks in the wiring: what lies between a fork and the place where its branches meet."""

from __future__ import annotations

from collections import Counter
from itertools import accumulate

from netloupe.analysis.grouping.skeleton import Draft, Item, Skeleton, nodes_of
from netloupe.catalog.kinds import ACTIVATIONS

LARGEST_BLOCK = 120
SMALLEST_BLOCK = 3
SHARED_READERS = 4

_NAMES_BY_JOIN = {"add": "residual block", "concat": "concat block", "mul": "gated block"}


def gather_blocks(skeleton: Skeleton, items: list[Item]) -> list[Item]:
    """Replaces each block among the items, which are in execution order, with a `Draft`."""
    line = _Line(skeleton, items)
    gathered: list[Item] = []
    done = 0
    for fork, join in line.blocks(0, len(items) - 1, LARGEST_BLOCK):
        end = join + 1 + line.is_activation_after(join)
        inside = items[max(done, fork + 1) : end]
        if SMALLEST_BLOCK <= len(inside) < len(items):
            name = block_name(skeleton, inside, nodes_of(items[join])[-1])
            gathered += [*items[done : end - len(inside)], Draft(name, "block", inside, name)]
            done = end
    return gathered + items[done:]


def block_name(skeleton: Skeleton, items: list[Item], join: int | None = None) -> str:
    kinds = {skeleton.kinds[node] for item in items for node in nodes_of(item)}
    if "attention" in kinds or kinds >= {"softmax", "matmul"}:
        return "attention block"
    if join is None or len(skeleton.sources[join]) < 2:
        return "block"
    return _NAMES_BY_JOIN.get(skeleton.kinds[join], "block")


class _Line:
    def __init__(self, skeleton: Skeleton, items: list[Item]) -> None:
        self._skeleton, self._items = skeleton, items
        places = {node: place for place, item in enumerate(items) for node in nodes_of(item)}
        self._sources: list[set[int]] = [set() for _ in items]
        self._last_readers = list(range(len(items)))
        for node, place in places.items():
            for source in skeleton.sources[node]:
                if source in places:
                    self._last_readers[places[source]] = place
                    self._sources[place].add(places[source])
        self._readers = Counter(source for sources in self._sources for source in sources)
        self._sizes = list(accumulate(len(nodes_of(item)) for item in items))

    def blocks(self, first: int, last: int, longest_skip: int) -> list[tuple[int, int]]:
        """The (fork, join) of each block. If overlapping skips make one too large, the longer skips are ignored."""
        sizes = self._sizes
        spans: list[list[int]] = []
        for fork in range(first, last):
            join = self._last_readers[fork]
            if fork + 1 < join <= last and sizes[join] - sizes[fork] <= longest_skip:
                if spans and fork < spans[-1][1]:
                    spans[-1][1] = max(spans[-1][1], join)
                else:
                    spans.append([fork, join])
        blocks = []
        for fork, join in spans:
            if sizes[join] - sizes[fork] <= LARGEST_BLOCK and self._has_one_way_in(fork, join):
                blocks.append((fork, join))
            else:
                blocks += self.blocks(fork, join, min(longest_skip, sizes[join] - sizes[fork]) * 3 // 4)
        return blocks

    def _has_one_way_in(self, fork: int, join: int) -> bool:
        """Whether a block reads nothing but its fork, inputs, and widely shared values such as a mask."""
        others = {source for sources in self._sources[fork + 1 : join + 1] for source in sources if source < fork}
        return all(self._readers[source] >= SHARED_READERS or not self._sources[source] for source in others)

    def is_activation_after(self, join: int) -> bool:
        if self._last_readers[join] != join + 1:
            return False
        after = self._items[join + 1]
        return isinstance(after, int) and self._skeleton.kinds[after] in ACTIVATIONS
