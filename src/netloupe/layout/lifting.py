"""Lifts edges that are too long to follow, which means replacing each with a pair of stubs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache
from itertools import chain, compress, count, starmap
from operator import eq
from typing import NamedTuple

from msgspec import Struct

from netloupe.layout.diagram import SEVERAL
from netloupe.layout.network import Network
from netloupe.layout.order import gather, tally

HUB_READERS = 4
HUB_SPREAD = 12
"""A card is a hub if on average this many rows lie between one reader and the next."""
HUB_VALUES = 10
"""A card is also a hub if its edges carry at least this many values, and end in at least this many rows."""
MAX_OUTGOING_STUBS = 3


def obvious_lifts(network: Network) -> set[int]:
    """The edges to lift before any layout: self-loops, and a hub's (a mask's, a cache's) past its first readers."""
    sources, targets, values = network.sources, network.targets, network.values
    lifted = set(compress(range(len(sources)), map(eq, sources, targets)))
    is_popular = [readers >= HUB_READERS for readers in tally(len(network.widths), sources)]
    if not any(is_popular):
        return lifted
    target_rows = gather(network.flow.depths, targets)
    popular: dict[int, list[int]] = defaultdict(list)
    for edge in compress(range(len(sources)), gather(is_popular, sources)):
        popular[sources[edge]].append(edge)
    for edges in popular.values():
        rows = {target_rows[edge] for edge in edges}
        if len(rows) >= HUB_VALUES and len({values[edge] for edge in edges}) >= HUB_VALUES:
            kept = min(rows) + 1
        elif len(rows) >= HUB_READERS and _is_scattered(rows):
            kept = min(rows) + HUB_SPREAD
        else:
            continue
        lifted.update(edge for edge in edges if target_rows[edge] >= kept)
    return lifted


def _is_scattered(rows: set[int]) -> bool:
    """Whether a card's readers are far apart. Readers in adjacent rows count as one."""
    extent = max(rows) - min(rows)
    if extent < HUB_SPREAD * (HUB_READERS - 1):
        return False
    return extent >= HUB_SPREAD * (sum([row + 1 not in rows for row in rows]) - 1)


class Bundle(NamedTuple):
    """The edges that one outgoing stub stands for."""

    value: int
    edges: list[int]


class Lifted(Struct, frozen=True):
    """A network whose boxes are the incoming stubs, then the cards, then the outgoing stubs.

    Edges keep their indices, and the edges to outgoing stubs are appended.
    """

    network: Network
    incoming: list[int]
    """The edge of each incoming stub."""
    outgoing: list[Bundle]


def lift(network: Network, edges: Collection[int], stub_size: Callable[[int], tuple[float, float]]) -> Lifted:
    """The network with stubs in place of these edges, and producers still before consumers."""
    if not edges:
        return Lifted(network, [], [])
    incoming = sorted(edges)
    outgoing = _bundles(network, incoming)
    size = cache(stub_size)
    sizes = [size(network.values[edge]) for edge in incoming]
    result = Network(
        widths=[width for width, _ in sizes] + network.widths,
        heights=[height for _, height in sizes] + network.heights,
        sources=[source + len(incoming) for source in network.sources],
        targets=[target + len(incoming) for target in network.targets],
        values=network.values.copy(),
        labels=network.labels.copy(),
    )
    new_values = count(max(network.values) + 1)
    for value, (edge, *_) in outgoing:
        stub = result.add_box(*size(value))
        if value == SEVERAL:
            result.add_edge(result.sources[edge], stub, next(new_values))
        else:
            result.add_edge(result.sources[edge], stub, value, network.labels[edge])
    for stub, edge in enumerate(incoming):
        result.sources[edge], result.values[edge] = stub, next(new_values)
    return Lifted(result, incoming, outgoing)


def _bundles(network: Network, edges: list[int]) -> list[Bundle]:
    by_source: dict[int, dict[int, list[int]]] = {}
    for edge in edges:
        by_source.setdefault(network.sources[edge], {}).setdefault(network.values[edge], []).append(edge)
    bundles = []
    for by_value in by_source.values():
        if len(by_value) > MAX_OUTGOING_STUBS:
            bundles.append(Bundle(SEVERAL, sorted(chain.from_iterable(by_value.values()))))
        else:
            bundles += starmap(Bundle, by_value.items())
    return bundles
