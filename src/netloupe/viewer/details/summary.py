"""The model and its graph as a whole: totals, inputs and outputs, and operator counts."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from netloupe.analysis.cost import sum_costs, totals_of
from netloupe.model import Node, Value
from netloupe.model.dtypes import is_float
from netloupe.render.theme import colour_key
from netloupe.viewer.calls import Call
from netloupe.viewer.details.links import MOST_LINKS, Answer, node_link, value_link

if TYPE_CHECKING:
    from netloupe.viewer.opened import OpenGraph

_MOST_NAMED = 5
_LONGEST_METADATA = 4000


def summary(call: Call) -> Answer:
    opened = call.open_graph
    opened.analysed()
    return opened.remember("summary", lambda: _summary(opened))


def _summary(opened: OpenGraph) -> Answer:
    model, graph = opened.model, opened.graph
    totals = totals_of(model, graph)
    peak = totals.peak_memory
    weights = graph.weights
    return {
        "format": model.format,
        "version": model.version,
        "files": [path.name for path in model.files],
        "metadata": [(key, str(text)[:_LONGEST_METADATA]) for key, text in model.metadata.items()],
        "layers": len(graph.nodes),
        "tensors": len(weights),
        "parameters": totals.parameters,
        "parameterClasses": list(totals.parameters_by_class.items()),
        "weightBytes": totals.weight_bytes,
        "macs": totals.macs,
        "batch": totals.batch,
        "macsPerSample": totals.macs_per_sample,
        "peak": peak and (peak.nbytes, peak.is_complete),
        "peakAt": peak and peak.node and node_link(opened, peak.node),
        "uncounted": len(totals.uncounted),
        "firstUncounted": [node_link(opened, node) for node in totals.uncounted[:_MOST_NAMED]],
        "costliest": costliest(opened, graph.nodes),
        "inputs": [_input(opened, value) for value in graph.inputs[:MOST_LINKS]],
        "outputs": [value_link(opened, value) for value in graph.outputs[:MOST_LINKS]],
        "operators": operator_counts(graph.nodes),
        "takesSizes": graph.parent is None,
        "hasFloatWeights": any(tensor.has_data and is_float(tensor.dtype) for tensor in weights),
    }


def _input(opened: OpenGraph, value: Value) -> Answer:
    return value_link(opened, value) | {"shape": value.shape, "suggested": value.suggested_shape, "axes": value.axes}


def costliest(opened: OpenGraph, nodes: Sequence[Node]) -> list[Answer]:
    top = heapq.nlargest(_MOST_NAMED, nodes, key=lambda node: node.macs or 0)
    return [node_link(opened, node) | {"macs": node.macs} for node in top if node.macs]


def operator_counts(nodes: Sequence[Node]) -> list[Answer]:
    """The commonest first."""
    by_op = defaultdict(list)
    for node in nodes:
        by_op[node.op].append(node)
    rows = []
    for op, members in sorted(by_op.items(), key=lambda entry: -len(entry[1])):
        costs = sum_costs(members)
        figures = {"count": len(members), "parameters": costs.parameters, "macs": costs.macs}
        rows.append({"op": op, "colour": colour_key(members[0]), **figures})
    return rows
