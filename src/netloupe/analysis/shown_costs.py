"""MACs and memory as they are displayed: for one sample if the batch is free, and as formulas in other free sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe.analysis import memory
from netloupe.analysis.cost import Totals, layer_macs
from netloupe.analysis.figures import Figure, sum_known
from netloupe.model import Graph, Model, Node
from netloupe.model.text import format_bytes

if TYPE_CHECKING:
    from netloupe.analysis.formulas import Formula
    from netloupe.analysis.sized_costs import SizedCosts

_MAX_PEAKS_SHOWN = 3


class ShownTotals(NamedTuple):
    macs: Figure
    peak: Figure
    peak_at: Node | None
    timeline: memory.Timeline
    """The memory at each layer. Free sizes take their typical values."""
    uncounted: Sequence[Node]
    peaks: Sequence[tuple[str, Node]] = ()
    """If the peak is the largest of several formulas: each formula, with the layer at which it applies."""
    for_one_sample: bool = False
    """Whether the batch is free, and has been taken as 1."""
    ranked_at: str = ""
    """The typical sizes, such as "length = 128"; empty if there is no formula."""
    condition: str = ""
    """The condition under which the formulas are exact. Empty if they always are."""


def shown_macs(nodes: Sequence[Node]) -> Figure:
    """The total MACs of some layers of one graph, for display."""
    if sized := _sized(nodes):
        return _total([sized.macs(node) for node in nodes], sized)
    return Figure(*sum_known([node.macs for node in nodes]))


def shown_output_bytes(node: Node) -> Figure:
    if sized := _sized([node]):
        return _total([sized.output_bytes(node)], sized, format_bytes)
    return Figure(*sum_known([value.nbytes for value in node.outputs if not value.absent]))


def macs_per_sample(model: Model, totals: Totals) -> int | None:
    """The main graph's MACs for one sample, if its batch is a number or is the only free size."""
    if model.macs is not None and totals.batch:
        return totals.macs_per_sample
    sized: SizedCosts | None = model.graph.sample_costs()
    return shown_macs(model.graph.nodes).number if sized and sized.batch else None


def ranking_macs(graph: Graph) -> list[int | None]:
    """Each layer's MACs at typical sizes, for ranking (see `Figure.value`). `None` where they are unknown."""
    sized: SizedCosts | None = graph.sample_costs()
    if sized is None:
        return layer_macs(graph)
    return [None if each is None else max(0, each.at(sized.typical)) for each in map(sized.macs, graph.nodes)]


def ranked_at(graph: Graph) -> str:
    """The typical sizes behind `Figure.value`, as text. Empty if no size but the batch is free."""
    sized: SizedCosts | None = graph.sample_costs()
    pairs = [f"{name} = {size}" for name, size in sized.typical.items()] if sized else []
    return ", ".join(pairs[:4]) + ", …" * (len(pairs) > 4)


def shown_timeline(graph: Graph) -> memory.Timeline:
    sized: SizedCosts | None = graph.sample_costs()
    return memory.timeline(graph, sized.typical_bytes, sized.buffers) if sized else memory.timeline(graph)


def shown_totals(graph: Graph, totals: Totals) -> ShownTotals | None:
    """A graph's totals for display. `None` for a file that holds only weights."""
    if totals.macs is None or totals.timeline is None:
        return None
    sized: SizedCosts | None = graph.sample_costs()
    if sized is None:
        peak = totals.timeline.peak
        figures = Figure(*totals.macs), Figure(peak.nbytes, peak.is_complete)
        return ShownTotals(*figures, peak.node, totals.timeline, totals.uncounted)

    from netloupe.analysis import formulas

    by_layer = [sized.macs(node) for node in graph.nodes]
    macs, timeline = _total(by_layer, sized), shown_timeline(graph)
    peaks = [formula for formula, _ in sized.peak.candidates]
    texts = [formula.text(format_bytes) for formula in peaks[:_MAX_PEAKS_SHOWN] if sized.typical]
    text = f"max({', '.join(texts)})" if len(texts) > 1 else texts[0] if texts and peaks[0].names else ""
    peak_figure = Figure(timeline.peak.nbytes, sized.peak.is_complete and len(peaks) <= _MAX_PEAKS_SHOWN, text)
    return ShownTotals(
        macs,
        peak_figure,
        timeline.peak.node,
        timeline,
        [node for node, own in zip(graph.nodes, by_layer, strict=True) if own is None or node.parameters is None],
        peaks=[(own, node) for own, (_, node) in zip(texts, sized.peak.candidates, strict=False) if len(texts) > 1],
        for_one_sample=bool(sized.batch),
        ranked_at=ranked_at(graph) if macs.formula or text else "",
        condition=formulas.condition([*filter(None, by_layer), *peaks]),
    )


def _sized(nodes: Sequence[Node]) -> SizedCosts | None:
    graph = nodes[0].graph if nodes else None
    return graph.sample_costs() if graph else None


def _total(parts: Sequence[Formula | None], sized: SizedCosts, unit: Callable[[float], str] | None = None) -> Figure:
    from netloupe.analysis import formulas

    total = formulas.add(part for part in parts if part is not None)
    return Figure(max(0, total.at(sized.typical)), None not in parts, total.text(unit) if total.names else "")
