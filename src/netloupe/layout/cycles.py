"""Lays out a cycle by reversing one of its edges, and reversing that edge's route afterwards."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.layout.geometry import ARROW
from netloupe.layout.network import Network, Sheet


def turn_edges(network: Network, edges: list[int]) -> Network:
    """The network with these edges reversed, each as a value of its own."""
    if not edges:
        return network
    sources, targets = network.sources.copy(), network.targets.copy()
    values, labels = network.values.copy(), network.labels.copy()
    turned = set(edges)
    labelled = {value for edge, value in enumerate(values) if edge not in turned}
    for new_value, edge in enumerate(edges, max(values) + 1):
        if values[edge] in labelled:
            labels[edge] = 0.0
        labelled.add(values[edge])
        sources[edge], targets[edge], values[edge] = targets[edge], sources[edge], new_value
    return replace(network, sources=sources, targets=targets, values=values, labels=labels)


def turn_routes(sheet: Sheet, edges: list[int]) -> None:
    """Reverse these edges' routes, moving the room for the arrowhead to the other end."""
    if not edges:
        return
    sheet.point_xs, sheet.point_ys = xs, ys = list(sheet.point_xs), list(sheet.point_ys)
    for edge in edges:
        start, end = sheet.starts[edge], sheet.ends[edge]
        xs[start:end] = xs[start:end][::-1]
        ys[start:end] = ys[start:end][::-1]
        ys[start] += ARROW
        ys[end - 1] += ARROW
