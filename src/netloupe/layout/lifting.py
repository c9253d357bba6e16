"""Replaces edges that are too long to follow by a pair of stubs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import compress
from operator import eq

from netloupe.layout.network import Network
from netloupe.layout.order import depths

HUB_READERS = 4
HUB_SPREAD = 12
"""A value is a hub if on average this many rows lie between one reader and the next."""


def obvious_lifts(network: Network) -> set[int]:
    """Loops, and the edges that take a hub (a mask, a position table) past its first readers."""
    sources, targets, values = network.sources, network.targets, network.values
    lifted = set(compress(range(len(sources)), map(eq, sources, targets)))
    popular: dict[int, list[int]] = {value: [] for value, count in Counter(values).items() if count >= HUB_READERS}
    if not popular:
        return lifted
    for edge in compress(range(len(values)), map(popular.__contains__, values)):
        popular[values[edge]].append(edge)
    depth = depths(len(network.widths), sources, targets)
    for edges in popular.values():
        rows = {depth[targets[edge]] for edge in edges}
        first = min(rows)
        if len(rows) >= HUB_READERS and max(rows) - first >= HUB_SPREAD * _stops(rows):
            lifted.update(edge for edge in edges if depth[targets[edge]] - first >= HUB_SPREAD)
    return lifted


def _stops(rows: set[int]) -> int:
    """The number of steps between readers, where those in neighbouring rows count as one."""
    return max(HUB_READERS - 1, sum(row + 1 not in rows for row in rows) - 1)


@dataclass(frozen=True)
class Lifted:
    """A network whose boxes are the incoming stubs, then the cards, then the outgoing stubs.

    Edges keep their numbers, and those to the outgoing stubs follow.
    """

    network: Network
    incoming: list[int]
    """By incoming stub: its edge."""
    outgoing: list[list[int]]
    """By outgoing stub: the edges that it stands for."""


def lift(network: Network, edges: Collection[int], stub_size: Callable[[int], tuple[float, float]]) -> Lifted:
    """The network with stubs in place of these edges, and producers still before consumers."""
    if not edges:
        return Lifted(network, [], [])
    incoming = sorted(edges)
    by_value: dict[int, list[int]] = {}
    for edge in incoming:
        by_value.setdefault(network.values[edge], []).append(edge)
    sizes = {value: stub_size(value) for value in by_value}
    shift = len(incoming)
    result = Network(
        widths=[sizes[network.values[edge]][0] for edge in incoming] + network.widths,
        heights=[sizes[network.values[edge]][1] for edge in incoming] + network.heights,
        sources=[source + shift for source in network.sources],
        targets=[target + shift for target in network.targets],
        values=network.values.copy(),
        labels=network.labels.copy(),
    )
    for value, (edge, *_) in by_value.items():
        stub = result.add_box(*sizes[value])
        result.add_edge(result.sources[edge], stub, value, network.labels[edge])
    first_new_value = max(network.values) + 1
    for stub, edge in enumerate(incoming):
        result.sources[edge] = stub
        result.values[edge] = first_new_value + stub
        result.labels[edge] = 0.0
    return Lifted(result, incoming, list(by_value.values()))
