"""The summary's plot of activation memory."""

from __future__ import annotations

from msgspec.structs import asdict

from netloupe.analysis.memory import plot
from netloupe.analysis.shown_costs import ShownTotals, ranked_at
from netloupe.viewer.handlers.links import node_link, node_name, value_link
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.protocol.memory import AliveValue, MemoryColumn, MemoryUse

_MAX_COLUMNS = 150
"""Most columns in the plot. Each is then at least two pixels wide, so that it can be pointed at."""
_MAX_VALUES = 6
_MAX_NAME_LENGTH = 200


def memory_use(opened: OpenGraph, shown: ShownTotals | None) -> MemoryUse | None:
    if shown is None:
        return None
    timeline, nodes, sizes = shown.timeline, opened.graph.nodes, ranked_at(opened.graph)
    peak = timeline.peak.node if plot.is_worth_plotting(timeline) else None
    alive = timeline.alive_at(peak.index) if peak else []
    others = [size for _, size in alive[_MAX_VALUES:]]
    return MemoryUse(
        layers=len(nodes),
        columns=[
            MemoryColumn(step, node_name(nodes[step])[-_MAX_NAME_LENGTH:], nbytes, is_complete)
            for step, nbytes, is_complete in (plot.columns(timeline, _MAX_COLUMNS) if peak else ())
        ],
        basis=", ".join(["for one sample"] * shown.for_one_sample + [f"at {sizes}"] * bool(sizes)),
        unknown_values=plot.unknown_values(timeline),
        peak_at=node_link(opened, peak) if peak else None,
        alive=[AliveValue(**asdict(value_link(opened, each.value)), bytes=size) for each, size in alive[:_MAX_VALUES]],
        other_count=len(others),
        other_bytes=None if None in others else sum(filter(None, others)),
    )
