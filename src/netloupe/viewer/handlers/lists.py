"""All layers and all weights, for the tables, the outline and the search. Columns keep a large graph's answer small."""

from __future__ import annotations

from msgspec.structs import asdict

from netloupe.analysis.cost import layer_cost
from netloupe.analysis.receptive_field import format_field, receptive_fields
from netloupe.analysis.shown_costs import shown_macs, shown_output_bytes
from netloupe.model import Graph, Tensor, format_shape
from netloupe.render.theme import colour_key
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import node_name, tensor_link
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.lists import LayerFormulas, Layers, SharedWeight, Weight

_MAX_SHAPES = 3


def layers(call: Call[Address]) -> Layers:
    call.open_graph.analysed()
    return call.open_graph.remember("layers", lambda: _layers(call.graph))


def _layers(graph: Graph) -> Layers:
    ops: dict[tuple[str, str], int] = {}
    shapes: dict[str, int] = {}
    op_column, shape_column = [], []
    for node in graph.nodes:
        op_column.append(ops.setdefault((node.op, colour_key(node)), len(ops)))
        distinct = list(dict.fromkeys(value.shape for value in node.outputs if not value.absent))
        text = ", ".join(map(format_shape, distinct[:_MAX_SHAPES])) + (", …" if len(distinct) > _MAX_SHAPES else "")
        shape_column.append(shapes.setdefault(text, len(shapes)))
    costs = [layer_cost(node) for node in graph.nodes]
    macs, nbytes, formulas = [cost.macs for cost in costs], [cost.output_bytes for cost in costs], None
    if sized := graph.sample_costs():
        figures = LayerFormulas([shown_macs([n]) for n in graph.nodes], list(map(shown_output_bytes, graph.nodes)))
        macs, nbytes = [each.number for each in figures.macs], [each.number for each in figures.bytes]
        formulas = figures if sized.typical else None
    return Layers(
        ops=list(ops),
        shapes=list(shapes),
        name=[node_name(node) for node in graph.nodes],
        op=op_column,
        shape=shape_column,
        parameters=[cost.parameters for cost in costs],
        macs=macs,
        bytes=nbytes,
        for_one_sample=bool(sized and sized.batch),
        formulas=formulas,
        shared_weights=_shared_weights(graph),
    )


def _shared_weights(graph: Graph) -> list[SharedWeight]:
    holders: dict[Tensor, list[int]] = {}
    for node in graph.nodes:
        for tensor in node.weights if node.parameters else ():
            holders.setdefault(tensor, []).append(node.index)
    return [SharedWeight(tensor.size or 0, nodes) for tensor, nodes in holders.items() if len(nodes) > 1]


def receptive(call: Call[Address]) -> list[str | None]:
    """Each layer's receptive field. This is a separate request, since it takes a pass over the whole graph."""
    opened = call.open_graph
    fields = opened.remember("receptive fields", lambda: receptive_fields(opened.model, opened.analysed()))
    return [format_field(field) if field else None for field in fields]


def weights(call: Call[Address]) -> list[Weight]:
    """The table of weights, which lists each tensor once, with the first layer that holds it."""
    call.open_graph.analysed()
    owners = {tensor: (node, slot) for node in reversed(call.graph.nodes) for slot, tensor in enumerate(node.weights)}
    rows = []
    for place, tensor in enumerate(call.graph.weights):
        node, slot = owners.get(tensor, (None, place))
        link = tensor_link(tensor, node, slot, node_name(node) if node else "")
        rows.append(Weight(**asdict(link), size=tensor.size, bytes=tensor.nbytes))
    return rows
