"""From times to an overlay: which layer carries a fused kernel's time, its rate, and whether that is slow."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import advice
from netloupe.analysis.cost import layer_macs
from netloupe.analysis.overlay.overlay import Overlay, Timing, UnmatchedTime
from netloupe.analysis.overlay.profiles.profile import Kernel, Profile
from netloupe.catalog import kinds
from netloupe.model import Graph, Node
from netloupe.model.shape import fixed_shape
from netloupe.model.text import list_some, plural

SLOW_FACTOR = 4
"""A layer is slow if its rate is below the typical rate divided by this."""
_NOTABLE_SHARE = 0.05
"""A layer counts as slow only if it takes this share of the time, or more than average: tiny ones all look slow."""
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "μs": 1e-6, "usec": 1e-6, "ns": 1e-9}
_UNIT_IN_TITLE = re.compile(r"(?:^|[ _.])(ms|us|μs|ns|msec|usec|sec)$", re.IGNORECASE)


def profile_overlay(profile: Profile, graph: Graph) -> Overlay:
    """A profile as an overlay. Kernels that share a layer merge, and the layer with most MACs gets their time."""
    macs = layer_macs(graph) if profile.macs is None else profile.macs
    numbers: list[float | None] = [None] * len(graph.nodes)
    leads: list[int | None] = [None] * len(graph.nodes)
    for time, layers in _joined(profile.kernels):
        lead = max(layers, key=lambda node: (macs[node.index] or 0, node.kind in kinds.PRODUCTS)).index
        numbers[lead] = time
        for node in layers:
            leads[node.index] = lead
    lost = [UnmatchedTime(kernel.name, kernel.time, kernel.reason) for kernel in profile.kernels if not kernel.layers]
    lost.sort(key=lambda each: -each.time)
    notes = list(profile.notes)
    if untimed := [n.name[:60] for n in graph.nodes if leads[n.index] is None and n.kind in kinds.PRODUCTS]:
        notes.append(f"No time for {plural(len(untimed), 'layer')} with MACs: {list_some(untimed)}.")
    timing = _rated(Timing(profile.source, leads, notes=notes, sizes=dict(profile.sizes)), numbers, 1e-3, macs, graph)
    timing = replace(timing, unmatched=lost, unmatched_time=sum(each.time for each in lost))
    names, columns = [each.name for each in lost], list(profile.columns)
    return Overlay("Time", numbers, "ms", unmatched=names, columns=columns, column=profile.column, timing=timing)


def with_rates(overlay: Overlay, graph: Graph, unmatched: Sequence[tuple[str, float]]) -> Overlay:
    """Adds rates to an overlay from a table or a log, if its unit is a unit of time."""
    in_title = None if overlay.unit else _UNIT_IN_TITLE.search(overlay.title if overlay.column else "")
    seconds = _SECONDS.get((in_title[1] if in_title else overlay.unit).lower())
    if seconds is None:
        return overlay
    leads = [None if number is None else index for index, number in enumerate(overlay.numbers)]
    lost = [UnmatchedTime(name, time, "unknown") for name, time in unmatched]
    timing = Timing("", leads, unmatched=lost, unmatched_time=sum(each.time for each in lost))
    return replace(overlay, timing=_rated(timing, overlay.numbers, seconds, layer_macs(graph), graph))


def _joined(kernels: Sequence[Kernel]) -> list[tuple[float, list[Node]]]:
    sharing: dict[Node, list[Kernel]] = {}
    for kernel in kernels:
        for node in kernel.layers:
            sharing.setdefault(node, []).append(kernel)
    groups, seen = [], set[Kernel]()
    for first in kernels:
        if first.layers and first not in seen:
            members = [first]
            seen.add(first)
            for kernel in members:
                for other in (other for node in kernel.layers for other in sharing.pop(node, ())):
                    if other not in seen:
                        seen.add(other)
                        members.append(other)
            layers = list(dict.fromkeys(node for kernel in members for node in kernel.layers))
            groups.append((sum(kernel.time for kernel in members), layers))
    return groups


def _rated(
    timing: Timing, times: Sequence[float | None], seconds: float, macs: Sequence[int | None], graph: Graph
) -> Timing:
    work: dict[int, int] = {}
    uncounted = set[int]()
    for node, lead in zip(graph.nodes, timing.leads, strict=True):
        if lead is not None:
            work[lead] = work.get(lead, 0) + (macs[node.index] or 0)
            if macs[node.index] is None and (node.kind in kinds.PRODUCTS or node.subgraphs or node.operator is None):
                uncounted.add(lead)
    rates: list[float | None] = [None] * len(times)
    for lead, count in work.items():
        time = (times[lead] or 0) * seconds
        if 0 < count < 10**30 and time > 1e-15 and lead not in uncounted:
            rates[lead] = count / time
    typical = _weighted_median([(rate, work[lead]) for lead in work if (rate := rates[lead])])
    total = sum(filter(None, times))
    notable = total * min(_NOTABLE_SHARE, 1 / max(1, len(work)))
    slow = [
        i for i in work if (rate := rates[i]) and rate * SLOW_FACTOR < (typical or 0) and (times[i] or 0) >= notable
    ]
    notes = timing.notes
    if uncounted and graph.parent is None:
        is_free = any(fixed_shape(value.shape) is None and value.name not in timing.sizes for value in graph.inputs)
        remedy = f" The model has a free size: {advice.GIVE_FREE_SIZES}, as it was measured." if is_free else ""
        notes = [*notes, f"No rate for {plural(len(uncounted), 'layer')} with unknown MACs.{remedy}"]
    slow.sort(key=lambda index: -(times[index] or 0))
    return replace(timing, rates=rates, typical_rate=typical, slow=slow, notes=notes)


def _weighted_median(rates: list[tuple[float, int]]) -> float | None:
    """The median rate, weighted by MACs. Slow layers can't pull it down, as they would a mean."""
    remaining = sum(count for _, count in rates) / 2
    for rate, count in sorted(rates, reverse=True):
        remaining -= count
        if remaining <= 0:
            return rate
    return None
