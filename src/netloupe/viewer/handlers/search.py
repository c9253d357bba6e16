"""The index in which the page searches."""

from __future__ import annotations

import json

from netloupe.analysis.query import fields_of
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import tensor_link, value_link
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.lists import IndexedGraph, IndexedLayer, SearchIndex
from netloupe.viewer.replies import to_json

_OWN_FIELDS = ["name", "reads", "writes", "weight"]
"""The search fields that differ from layer to layer. Many layers share all the other fields."""


def index(call: Call[Address]) -> SearchIndex:
    outermost = call.open_graph.outermost()
    return outermost.remember("index", lambda: _index(outermost))


def _index(outermost: OpenGraph) -> SearchIndex:
    shared: dict[bytes, int] = {}
    graphs = [_indexed(outermost.other(graph), shared) for graph in outermost.graph.with_bodies()]
    return SearchIndex(_OWN_FIELDS, list(map(_strict_json, shared)), graphs)


def _indexed(opened: OpenGraph, shared: dict[bytes, int]) -> IndexedGraph:
    graph, layers = opened.analysed(), []
    for fields in fields_of(graph.nodes):
        own = [fields.pop(name, []) for name in _OWN_FIELDS]
        layers.append(IndexedLayer(shared.setdefault(to_json(fields), len(shared)), own))
    loose = set(graph.loose_weights)
    others = [value_link(opened, value) for value in graph.inputs if value.producer is None]
    others += [tensor_link(tensor, None, slot) for slot, tensor in enumerate(graph.weights) if tensor in loose]
    return IndexedGraph(opened.id, layers, others)


def _strict_json(fields: bytes) -> str:
    """Search fields as JSON text without NaN or Infinity. Text takes a fifth of the memory of parsed fields."""
    if b"NaN" in fields or b"Infinity" in fields:
        return json.dumps(json.loads(fields, parse_constant=lambda _: None))
    return fields.decode()
