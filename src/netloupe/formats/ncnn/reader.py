"""From a structure file and its weight file to a model."""

from __future__ import annotations

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.ncnn.detect import is_binary
from netloupe.formats.ncnn.inputs import describe_inputs
from netloupe.formats.ncnn.layers import Structure
from netloupe.formats.ncnn.lines import count_findings
from netloupe.formats.ncnn.lower import SEMANTICS
from netloupe.formats.ncnn.text import read_text_structure
from netloupe.formats.ncnn.weights import attach_weights
from netloupe.model import Graph, Model


def read(context: Context, catalog: Catalog) -> Model:
    structure = _read_structure(context, catalog)
    layers = structure.layers
    if not layers:
        counted = f"which counts {structure.layer_count}"
        raise ModelError(f"{context.name}: has no layer after its header, {counted}. Is the file cut short?")
    nodes, wiring = layers.nodes, layers.wiring
    inputs = [value for node in layers.input_layers for value in node.outputs]
    budget.spend(budget.GRAPH)
    graph = Graph("main", wiring.in_order(nodes), inputs)
    findings = [
        *structure.findings,
        *count_findings(
            structure.layer_count, structure.blob_count, len(layers), wiring.blob_count(structure.blob_count)
        ),
        *wiring.findings(structure.needs_order),
        *layers.findings(),
        *attach_weights(context, nodes, layers.buffers),
    ]
    findings += describe_inputs(layers.input_layers)
    return Model("ncnn", graph, version=structure.version, findings=findings, catalog=catalog, semantics=SEMANTICS)


def _read_structure(context: Context, catalog: Catalog) -> Structure:
    if not is_binary(context):
        return read_text_structure(context, catalog)
    from netloupe.formats.ncnn.binary import read_binary_structure

    return read_binary_structure(context, catalog)
