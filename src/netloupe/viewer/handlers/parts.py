"""The panels of a layer and a connection."""

from __future__ import annotations

from netloupe.advice import without_options
from netloupe.analysis.cost import layer_cost
from netloupe.analysis.shown_costs import shown_macs, shown_output_bytes
from netloupe.catalog import Port
from netloupe.model import Node, format_shape
from netloupe.model.text import format_bytes, is_default, panel_attributes
from netloupe.render.theme import colour_key
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import (
    MAX_LINKS,
    node_link,
    node_name,
    quantization_facts,
    tensor_link,
    value_link,
)
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.protocol.common import Link
from netloupe.viewer.protocol.panels import AttributeRow, NodeDetails, NodeId, ValueDetails, ValueId

_ORIGINS = {
    "stored": "Stored in the file",
    "given": "Given by you",
    "inferred": "Inferred from the inputs",
    "unknown": "Unknown",
}


def node(call: Call[NodeId]) -> NodeDetails:
    opened = call.open_graph
    opened.analysed()
    layer = opened.node(call.params.node)
    operator = layer.operator
    at_ports = {value.constant for value in layer.inputs}
    cost = layer_cost(layer)
    return NodeDetails(
        name=node_name(layer),
        op=layer.op,
        colour=colour_key(layer),
        summary=operator.summary if operator else None,
        activation=layer.activation,
        in_place=layer.in_place,
        parameters=cost.parameters,
        weight_bytes=cost.weight_bytes,
        macs=shown_macs([layer]),
        output_bytes=shown_output_bytes(layer),
        attributes=_attributes(layer),
        inputs=_inputs(opened, layer),
        weights=[
            tensor_link(tensor, layer, slot, "" if tensor.label == tensor.name else tensor.label)
            for slot, tensor in enumerate(layer.weights[:MAX_LINKS])
            if tensor not in at_ports
        ],
        outputs=[
            value_link(opened, output, _port_name(operator.output_port(place) if operator else None))
            for place, output in enumerate(layer.outputs[:MAX_LINKS])
        ],
        subgraphs=[(name, opened.graph_id(body)) for name, body in layer.subgraphs.items()],
        unknown=next((without_options(str(output.unknown)) for output in layer.outputs if output.unknown), None),
    )


def _attributes(layer: Node) -> list[AttributeRow]:
    return [
        AttributeRow(name, text, name in layer.attributes, is_default(layer, name))
        for name, text in panel_attributes(layer).items()
    ]


def _inputs(opened: OpenGraph, layer: Node) -> list[Link]:
    slots = {tensor: slot for slot, tensor in enumerate(layer.weights)}
    links = []
    for place, source in enumerate(layer.inputs[:MAX_LINKS]):
        label = _port_name(layer.operator.input_port(place) if layer.operator else None)
        if source.constant in slots:
            links.append(tensor_link(source.constant, layer, slots[source.constant], label))
        else:
            links.append(value_link(opened, source, label))
    return links


def _port_name(port: Port | None) -> str:
    return port.name if port else ""


def value(call: Call[ValueId]) -> ValueDetails:
    opened = call.open_graph
    opened.analysed()
    edge = opened.value(call.params.value)
    facts = [
        ("Shape", format_shape(edge.shape)),
        ("Axes", " × ".join(edge.axes)),
        ("Element type", edge.dtype or "?"),
        ("Size", format_bytes(edge.nbytes)),
        ("Shape origin", _ORIGINS[edge.origin]),
        ("In the file", format_shape(edge.stored_shape) if edge.stored_shape not in (None, edge.shape) else ""),
    ]
    producer = edge.producer
    held = producer.weights if edge.constant and producer and producer.graph is opened.graph else ()
    return ValueDetails(
        name=edge.name,
        role=opened.terminals.get(edge, "Connection"),
        facts=[fact for fact in facts if fact[1]],
        unknown=without_options(str(edge.unknown)) if edge.unknown else None,
        quantization=quantization_facts(opened, edge.quantization),
        producer=[node_link(opened, producer)] if producer else [],
        constant=[tensor_link(tensor, producer, slot) for slot, tensor in enumerate(held) if tensor is edge.constant],
        consumers=[node_link(opened, consumer) for consumer in edge.consumers[:MAX_LINKS]],
        consumer_count=len(edge.consumers),
    )
