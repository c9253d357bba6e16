"""All layers and all weights, for the tables, the outline and the search. Columns keep a large graph's answer small."""

from __future__ import annotations

import json

from netloupe.analysis.cost import layer_cost
from netloupe.analysis.query import fields_of
from netloupe.analysis.receptive_field import format_field, receptive_fields
from netloupe.model import Graph, format_shape
from netloupe.render.theme import colour_key
from netloupe.viewer.calls import Call
from netloupe.viewer.details.links import Answer, node_name, tensor_link, value_link
from netloupe.viewer.opened import OpenGraph
from netloupe.viewer.session import to_json

_OWN_FIELDS = ("name", "reads", "writes", "weight")
_MOST_SHAPES = 3


def layers(call: Call) -> Answer:
    call.open_graph.analysed()
    return call.open_graph.remember("layers", lambda: _layers(call.graph))


def _layers(graph: Graph) -> Answer:
    ops: dict[tuple[str, str], int] = {}
    shapes: dict[str, int] = {}
    op_column, shape_column = [], []
    for node in graph.nodes:
        op_column.append(ops.setdefault((node.op, colour_key(node)), len(ops)))
        distinct = list(dict.fromkeys(value.shape for value in node.outputs if not value.absent))
        text = ", ".join(map(format_shape, distinct[:_MOST_SHAPES])) + (", …" if len(distinct) > _MOST_SHAPES else "")
        shape_column.append(shapes.setdefault(text, len(shapes)))
    costs = [layer_cost(node) for node in graph.nodes]
    return {
        "ops": list(ops),
        "shapes": list(shapes),
        "name": [node_name(node) for node in graph.nodes],
        "op": op_column,
        "shape": shape_column,
        "parameters": [cost.parameters for cost in costs],
        "macs": [cost.macs for cost in costs],
        "bytes": [cost.output_bytes for cost in costs],
    }


def receptive(call: Call) -> list[str | None]:
    """Apart from a layer's other details, since it takes a pass over the whole graph."""
    opened = call.open_graph
    fields = opened.remember("receptive fields", lambda: receptive_fields(opened.model, opened.analysed()))
    return [format_field(field) if field else None for field in fields]


def weights(call: Call) -> list[Answer]:
    """Each tensor once, with the first layer that holds it."""
    call.open_graph.analysed()
    owners = {tensor: (node, slot) for node in reversed(call.graph.nodes) for slot, tensor in enumerate(node.weights)}
    rows = []
    for place, tensor in enumerate(call.graph.weights):
        node, slot = owners.get(tensor, (None, place))
        link = tensor_link(tensor, node, slot, node_name(node) if node else "")
        rows.append(link | {"size": tensor.size, "bytes": tensor.nbytes})
    return rows


def index(call: Call) -> Answer:
    return call.open_graph.remember("index", lambda: _index(call.open_graph))


def _index(opened: OpenGraph) -> Answer:
    """Each layer's fields for the search: its names, and the place of all the rest, which many layers share."""
    model, graph = opened.model, opened.analysed()
    shared: dict[bytes, int] = {}
    entries = []
    for fields in fields_of(graph.nodes, model):
        own = [fields.pop(name, []) for name in _OWN_FIELDS]
        entries.append((shared.setdefault(to_json(fields), len(shared)), *own))
    loose = set(graph.loose_weights)
    others = [value_link(opened, value) for value in graph.inputs if value.producer is None]
    others += [tensor_link(tensor, None, slot) for slot, tensor in enumerate(graph.weights) if tensor in loose]
    return {"own": _OWN_FIELDS, "shared": list(map(_strict_json, shared)), "layers": entries, "others": others}


def _strict_json(fields: bytes) -> str:
    """They stay text, which takes a fifth of the memory."""
    if b"NaN" in fields or b"Infinity" in fields:
        return json.dumps(json.loads(fields, parse_constant=lambda _: None))
    return fields.decode()
