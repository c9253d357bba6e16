"""All layers and all weights, for the tables, the outline and the search. Columns keep a large graph's answer small."""

from __future__ import annotations

import msgspec

from netloupe.analysis.cost import layer_cost
from netloupe.analysis.query import fields_of
from netloupe.model import Graph, Model, format_shape
from netloupe.render.theme import colour_key
from netloupe.viewer.calls import Call
from netloupe.viewer.details.links import Answer, node_name, tensor_link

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
    return call.open_graph.remember("index", lambda: _index(call.model, call.graph))


def _index(model: Model, graph: Graph) -> Answer:
    """Each layer's fields for the search: its names, and the place of all the rest, which many layers share."""
    shared: dict[bytes, int] = {}
    entries = []
    for node in graph.nodes:
        fields = fields_of(node, model)
        own = [fields.pop(name, []) for name in _OWN_FIELDS]
        entries.append((shared.setdefault(msgspec.json.encode(fields), len(shared)), *own))
    return {"own": _OWN_FIELDS, "shared": [msgspec.json.decode(fields) for fields in shared], "layers": entries}
