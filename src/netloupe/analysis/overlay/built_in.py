"""The overlays that come from the model itself. A layer whose figure is zero or unknown has no number."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping

from netloupe.analysis.cost import layer_cost
from netloupe.analysis.overlay.overlay import Overlay
from netloupe.errors import ModelError
from netloupe.model import Graph, Node, Tensor
from netloupe.model.dtypes import is_float


def _macs(graph: Graph) -> Overlay:
    unknown = sum(node.macs is None for node in graph.nodes)
    return Overlay("MACs", [node.macs or None for node in graph.nodes], "count", unknown=unknown)


def _parameters(graph: Graph) -> Overlay:
    """A shared weight counts at its first layer, so that groups add up to the model's total."""
    numbers: list[float | None] = []
    seen: set[Tensor] = set()
    for node in graph.nodes:
        fresh = set(node.weights) - seen
        seen |= fresh
        numbers.append(sum(tensor.size or 0 for tensor in fresh) or None)
    return Overlay("Parameters", numbers, "count", unknown=sum(node.parameters is None for node in graph.nodes))


def _activations(graph: Graph) -> Overlay:
    def written(node: Node) -> int | None:
        if node.in_place or node.kind in ("fork", "constant"):
            return None
        return sum(value.nbytes or 0 for value in node.outputs) or None

    unknown = sum(layer_cost(node).output_bytes is None for node in graph.nodes)
    return Overlay("Activation bytes", [written(node) for node in graph.nodes], "bytes", unknown=unknown)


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
