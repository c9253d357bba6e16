"""From a structure file and its weight file to a model."""

from __future__ import annotations

from collections.abc import Hashable

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.ncnn.detect import is_binary
from netloupe.formats.ncnn.inputs import describe_inputs
from netloupe.formats.ncnn.lines import count_findings
from netloupe.formats.ncnn.lower import SEMANTICS
from netloupe.formats.ncnn.settings import Layer, Structure, shared_findings
from netloupe.formats.ncnn.text import read_text_structure
from netloupe.formats.ncnn.weights import attach_weights
from netloupe.formats.ncnn.wiring import Wiring
from netloupe.model import Finding, Graph, Model, Node


def read(context: Context, catalog: Catalog) -> Model:
    structure = _read_structure(context, catalog)
    layers = structure.layers
    if not layers:
        counted = f"which counts {structure.layer_count}"
        raise ModelError(f"{context.name}: has no layer after its header, {counted}. Is the file cut short?")
    wiring = Wiring()
    nodes = _build_nodes(layers, wiring)
    input_layers = [node for node in nodes if node.operator and node.operator.kind == "input"]
    inputs = [value for node in input_layers for value in node.outputs]
    budget.spend(budget.GRAPH)
    graph = Graph("main", wiring.in_order(nodes), inputs)
    findings = [
        *structure.findings,
        *count_findings(
            structure.layer_count, structure.blob_count, len(layers), wiring.blob_count(structure.blob_count)
        ),
        *wiring.findings(structure.needs_order),
        *_layer_findings(layers, nodes),
        *attach_weights(context, nodes, [layer[1].buffers for layer in layers]),
    ]
    findings += describe_inputs(input_layers)
    return Model("ncnn", graph, version=structure.version, findings=findings, catalog=catalog, semantics=SEMANTICS)


def _read_structure(context: Context, catalog: Catalog) -> Structure:
    if not is_binary(context):
        return read_text_structure(context, catalog)
    from netloupe.formats.ncnn.binary import read_binary_structure

    return read_binary_structure(context, catalog)


def _build_nodes(layers: list[Layer], wiring: Wiring) -> list[Node]:
    nodes = []
    read, write = wiring.read, wiring.write
    for name, settings, inputs, outputs in layers:
        budget.spend_on_named(budget.LAYER, name)
        node = Node(name, settings.op, settings.operator, read(inputs), write(outputs), settings.attributes)
        node.activation = settings.activation
        if settings.hints:
            for value, hint in zip(node.outputs, settings.hints, strict=True):
                if hint:
                    value.stored_shape = hint
        nodes.append(node)
    return nodes


def _layer_findings(layers: list[Layer], nodes: list[Node]) -> list[Finding]:
    """A converter's habit shows in many layers, but is one cause: each finding is given for the first."""
    places: dict[Hashable, tuple[Finding, list[Node]]] = {}
    for (_, settings, _, _), node in zip(layers, nodes, strict=True):
        for finding in settings.findings:
            places.setdefault((node.op, finding), (finding, []))[1].append(node)
        for cause, finding in settings.misreadings:
            places.setdefault(cause, (finding, []))[1].append(node)
    return shared_findings(places.values())
