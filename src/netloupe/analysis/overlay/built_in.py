"""The overlays that come from the model itself. A layer whose figure is zero or unknown has no number."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping

from netloupe.analysis.overlay.overlay import Overlay
from netloupe.analysis.shown_costs import ranked_at, ranking_macs, shown_output_bytes
from netloupe.errors import ModelError
from netloupe.model import Graph, Tensor
from netloupe.model.dtypes import is_float


def _macs(graph: Graph) -> Overlay:
    macs = ranking_macs(graph)
    return Overlay(_title("MACs", graph), [count or None for count in macs], "count", unknown=macs.count(None))


def _title(figure: str, graph: Graph) -> str:
    """An overlay's title, with the values that were assumed for free sizes."""
    if sizes := ranked_at(graph):
        return f"{figure} at {sizes}"
    sized = graph.sample_costs()
    return f"{figure} for one sample" if sized and sized.batch else figure


def _parameters(graph: Graph) -> Overlay:
    """Each layer's parameters. A shared weight counts at its first layer, so that groups add up to the total."""
    numbers: list[float | None] = []
    seen: set[Tensor] = set()
    for node in graph.nodes:
        fresh = set(node.weights) - seen
        seen |= fresh
        numbers.append(sum(tensor.size or 0 for tensor in fresh) or None)
    return Overlay("Parameters", numbers, "count", unknown=sum(node.parameters is None for node in graph.nodes))


def _activations(graph: Graph) -> Overlay:
    figures = list(map(shown_output_bytes, graph.nodes))
    numbers: list[float | None] = [
        None if node.in_place or node.kind in ("fork", "constant") else figure.value or None
        for node, figure in zip(graph.nodes, figures, strict=True)
    ]
    unknown = sum(not figure.is_complete for figure in figures)
    return Overlay(_title("Activation bytes", graph), numbers, "bytes", unknown=unknown)


def _noise(graph: Graph) -> Overlay:
    ratio_of = functools.cache(_int8_ratio)
    numbers: list[float | None] = []
    for node in graph.nodes:
        worst = min(map(ratio_of, node.weights), default=math.inf)
        numbers.append(worst if math.isfinite(worst) else None)
    return Overlay("Signal-to-noise under int8", numbers, "dB", combine="min", low_is_hot=True)


def _int8_ratio(tensor: Tensor) -> float:
    if tensor.role != "weight" or not tensor.has_data or not is_float(tensor.dtype):
        return math.inf
    from netloupe.analysis.statistics import statistics_of

    try:
        statistics = statistics_of(tensor)
    except ModelError:  # one damaged weight must not hide the others; its own panel gives the cause
        return math.inf
    return statistics.int8.per_tensor if statistics and statistics.int8 else math.inf


BUILT_IN: Mapping[str, Callable[[Graph], Overlay]] = {
    "macs": _macs,
    "parameters": _parameters,
    "activations": _activations,
    "noise": _noise,
}
