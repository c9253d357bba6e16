"""The main path of a whole network, so that it can run straight through frames that are laid out apart."""

from __future__ import annotations

from collections import Counter

from netloupe.layout.lifting import HUB_READERS
from netloupe.layout.network import Network


def spine(network: Network) -> set[int]:
    """The edges on any longest path to the deepest box of an acyclic network."""
    count = len(network.widths)
    depth = network.flow.depths
    readers = Counter(network.values)
    inputs: dict[int, list[int]] = {}
    for edge, target in enumerate(network.targets):
        inputs.setdefault(target, []).append(edge)

    def weight(edge: int) -> tuple[bool, int, int]:
        """Rank an edge. A value with many readers, such as a mask, ranks below one that is computed for this box."""
        value_readers, source_depth = readers[network.values[edge]], depth[network.sources[edge]]
        return value_readers < HUB_READERS and source_depth > 0, source_depth, -value_readers

    waiting = [max(range(count), key=depth.__getitem__)] if count else []
    found: set[int] = set()
    while waiting:
        edges = inputs.pop(waiting.pop(), [])
        heaviest = max(map(weight, edges), default=None)
        edges = [edge for edge in edges if weight(edge) == heaviest]
        found.update(edges)
        waiting += [network.sources[edge] for edge in edges]
    return found
