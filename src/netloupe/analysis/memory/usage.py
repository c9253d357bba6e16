"""The bytes that are alive during each layer, and their peak."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from netloupe.analysis.memory.lifetimes import Buffer, buffers
from netloupe.model import Graph, Node

BytesOf = Callable[[Buffer], int | None]
"""Gives a buffer's size, or `None` if that is not known."""


class PeakMemory(NamedTuple):
    nbytes: int
    node: Node | None
    """The layer during which the peak is first reached."""
    is_complete: bool
    """False if the size of some value is unknown, which makes the peak a lower bound."""


class Timeline(NamedTuple):
    buffers: Sequence[Buffer]
    sizes: Sequence[int | None]
    """The bytes of each buffer."""
    alive: Sequence[int]
    """For each layer, the bytes of the buffers of known size that are alive during it."""
    peak: PeakMemory

    def alive_at(self, step: int) -> list[tuple[Buffer, int | None]]:
        """The buffers that are alive during one layer, with their bytes: the largest first, unknown ones last."""
        pairs = zip(self.buffers, self.sizes, strict=True)
        found = [(buffer, size) for buffer, size in pairs if buffer.first <= step <= buffer.last]
        return sorted(found, key=lambda pair: 1 if pair[1] is None else -pair[1])


def timeline(graph: Graph, bytes_of: BytesOf | None = None, found: Sequence[Buffer] | None = None) -> Timeline:
    """A graph's activation memory at each layer.

    Without `bytes_of`, symbolic sizes are unknown. `found` is the result of `buffers`, if the caller has it.
    """
    found = buffers(graph) if found is None else found
    sizes = _plain_sizes(found) if bytes_of is None else list(map(bytes_of, found))
    changes = [0] * (len(graph.nodes) + 1)
    for buffer, size in zip(found, sizes, strict=True):
        if size:
            changes[buffer.first] += size
            changes[buffer.last + 1] -= size
    alive = list(accumulate(changes[:-1]))
    most = max(alive, default=0)
    peak = PeakMemory(most, graph.nodes[alive.index(most)] if most else None, None not in sizes)
    return Timeline(found, sizes, alive, peak)


def peak_memory(graph: Graph) -> PeakMemory:
    return timeline(graph).peak


def _plain_sizes(found: Sequence[Buffer]) -> list[int | None]:
    """The bytes of each buffer, computed once for each distinct fact, since similar layers share theirs."""
    facts = [buffer.fact for buffer in found]
    sizes = {fact: fact.nbytes for fact in set(facts)}
    return [sizes[fact] for fact in facts]
