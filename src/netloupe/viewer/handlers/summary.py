"""The model and its graph as a whole: totals, inputs and outputs, and operator counts."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import asdict

from netloupe.analysis.cost import Sum, sum_costs, totals_of
from netloupe.model import Node, Value
from netloupe.model.dtypes import is_float
from netloupe.render.theme import colour_key
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import MOST_LINKS, node_link, value_link
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.lists import Costly, Input, OperatorCount, Summary

_MOST_NAMED = 5
_LONGEST_METADATA = 4000


def summary(call: Call[Address]) -> Summary:
    opened = call.open_graph
    opened.analysed()
    return opened.remember("summary", lambda: _summary(opened))


def _summary(opened: OpenGraph) -> Summary:
    model, graph = opened.model, opened.graph
    totals = totals_of(model, graph)
    peak = totals.peak_memory
    weights = graph.weights
    return Summary(
        format=model.format,
        version=model.version,
        files=[path.name for path in model.files],
        metadata=[(key, str(text)[:_LONGEST_METADATA]) for key, text in model.metadata.items()],
        layers=len(graph.nodes),
        tensors=len(weights),
        parameters=totals.parameters,
        parameter_classes=list(totals.parameters_by_class.items()),
        weight_bytes=totals.weight_bytes,
        macs=totals.macs,
        batch=totals.batch,
        macs_per_sample=totals.macs_per_sample,
        peak=Sum(peak.nbytes, peak.is_complete) if peak else None,
        peak_at=node_link(opened, peak.node) if peak and peak.node else None,
        uncounted=len(totals.uncounted),
        first_uncounted=[node_link(opened, node) for node in totals.uncounted[:_MOST_NAMED]],
        costliest=costliest(opened, graph.nodes),
        inputs=[_input(opened, value) for value in graph.inputs[:MOST_LINKS]],
        outputs=[value_link(opened, value) for value in graph.outputs[:MOST_LINKS]],
        operators=operator_counts(graph.nodes),
        takes_sizes=graph.parent is None,
        has_float_weights=any(tensor.has_data and is_float(tensor.dtype) for tensor in weights),
    )


def _input(opened: OpenGraph, value: Value) -> Input:
    return Input(
        **asdict(value_link(opened, value)), shape=value.shape, suggested=value.suggested_shape, axes=value.axes
    )


def costliest(opened: OpenGraph, nodes: Sequence[Node]) -> list[Costly]:
    top = heapq.nlargest(_MOST_NAMED, nodes, key=lambda node: node.macs or 0)
    return [Costly(**asdict(node_link(opened, node)), macs=node.macs) for node in top if node.macs]


def operator_counts(nodes: Sequence[Node]) -> list[OperatorCount]:
    """The commonest first."""
    by_op = defaultdict(list)
    for node in nodes:
        by_op[node.op].append(node)
    rows = []
    for op, members in sorted(by_op.items(), key=lambda entry: -len(entry[1])):
        costs = sum_costs(members)
        rows.append(OperatorCount(op, colour_key(members[0]), len(members), costs.parameters, costs.macs))
    return rows
