"""The model and its graph as a whole: totals, inputs and outputs, and operator counts."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import asdict

from netloupe.analysis.cost import sum_costs, totals_of
from netloupe.analysis.free_sizes import BATCH, FreeSizes, free_sizes
from netloupe.analysis.language_model import language_model_of
from netloupe.analysis.shown_costs import ranking_macs, shown_macs, shown_totals
from netloupe.analysis.size_expressions import names_in
from netloupe.model import Graph, Model, Node, Value
from netloupe.model.dtypes import is_float
from netloupe.render.theme import colour_key
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import MAX_LINKS, node_link, value_link
from netloupe.viewer.handlers.memory import memory_use
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.lists import Costly, FreeSize, Input, OperatorCount, Summary

_MAX_NAMED = 5
_MAX_METADATA_LENGTH = 4000


def summary(call: Call[Address]) -> Summary:
    opened = call.open_graph
    opened.analysed()
    return opened.remember("summary", lambda: _summary(opened))


def _summary(opened: OpenGraph) -> Summary:
    model, graph = opened.model, opened.graph
    totals = totals_of(model, graph)
    shown, weights = shown_totals(graph, totals), totals.weights
    uncounted, free = (shown or totals).uncounted, free_sizes(model, graph)
    language_model = language_model_of(model) if graph is model.graph else None
    return Summary(
        format=model.format,
        version=model.version,
        files=[path.name for path in model.files],
        metadata=[(key, str(text)[:_MAX_METADATA_LENGTH]) for key, text in model.metadata.items()],
        layers=len(graph.nodes),
        tensors=sum(weights.values()),
        parameters=totals.parameters,
        parameter_classes=list(totals.parameters_by_class.items()),
        weight_bytes=totals.weight_bytes,
        macs=shown and shown.macs,
        batch=totals.batch,
        macs_per_sample=None if graph.sample_costs() else totals.macs_per_sample,
        for_one_sample=bool(shown and shown.for_one_sample),
        ranked_at=shown.ranked_at if shown else "",
        condition=shown.condition if shown else "",
        peak=shown and shown.peak,
        memory=memory_use(opened, shown),
        language_model=language_model.rows() if language_model else [],
        uncounted=len(uncounted),
        first_uncounted=[node_link(opened, node) for node in uncounted[:_MAX_NAMED]],
        costliest=costliest(opened, graph.nodes),
        inputs=[_input(opened, value, free) for value in graph.inputs[:MAX_LINKS]],
        outputs=[value_link(opened, value) for value in graph.outputs[:MAX_LINKS]],
        operators=operator_counts(graph.nodes),
        takes_sizes=graph.parent is None,
        free_sizes=_free_sizes(model, graph, free),
        has_float_weights=any(tensor.has_data and is_float(tensor.dtype) for tensor in weights),
    )


def _input(opened: OpenGraph, value: Value, free: FreeSizes) -> Input:
    return Input(
        **asdict(value_link(opened, value)),
        shape=value.shape,
        suggested=value.suggested_shape,
        axes=value.axes,
        is_open=_is_open(value, free),
    )


def _is_open(value: Value, free: FreeSizes) -> bool:
    """Whether the page should ask for an input's whole shape: it has an unnamed free axis other than the batch."""
    shape, named = value.shape, free.shapes.get(value)
    if shape is None or named is None or len(named) != len(shape):
        return shape is None or None in shape
    return any(dim is None and name != BATCH for dim, name in zip(shape, named, strict=True))


def _free_sizes(model: Model, graph: Graph, free: FreeSizes) -> list[FreeSize]:
    """The free sizes that the page offers. One that has been given a number stays listed, so it can be changed."""
    stored = free_sizes(model, graph, as_stored=True)
    shapes = [(v.shape if _is_open(v, free) else shape) or () for v, shape in free.shapes.items()]
    listed = {name for shape in shapes for dim in shape for name in names_in(dim)}
    if sized := graph.sample_costs():  # this omits the names whose value a layer has fixed
        listed &= {*sized.batch, *sized.typical}
    listed |= model.dims.keys()
    names = [name for name in dict.fromkeys([*stored.names, *free.names, *model.dims]) if name in listed]
    return [FreeSize(name, model.dims.get(name), name in (*stored.batch, *free.batch)) for name in names[:MAX_LINKS]]


def costliest(opened: OpenGraph, nodes: Sequence[Node]) -> list[Costly]:
    macs = opened.remember("ranking MACs", lambda: [each or 0 for each in ranking_macs(opened.graph)])
    top = heapq.nlargest(_MAX_NAMED, nodes, key=lambda node: macs[node.index])
    return [Costly(**asdict(node_link(opened, node)), macs=shown_macs([node])) for node in top if macs[node.index]]


def operator_counts(nodes: Sequence[Node]) -> list[OperatorCount]:
    """The count and costs of each operator, the most common first."""
    by_op = defaultdict(list)
    for node in nodes:
        by_op[node.op].append(node)
    rows = []
    for op, members in sorted(by_op.items(), key=lambda entry: -len(entry[1])):
        rows.append(
            OperatorCount(op, colour_key(members[0]), len(members), sum_costs(members).parameters, shown_macs(members))
        )
    return rows
