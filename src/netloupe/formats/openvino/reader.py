"""From an IR file and its weight file to a model."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.openvino import early
from netloupe.formats.openvino.decompression import Decompressor
from netloupe.formats.openvino.document import Element, parse
from netloupe.formats.openvino.graphs import GraphReader
from netloupe.formats.openvino.lower import SEMANTICS
from netloupe.formats.openvino.roles import Roles
from netloupe.formats.openvino.weight_file import WeightFile
from netloupe.model import Finding, Graph, Model, Node, Tensor

_NEWEST_VERSION = 11
_MAX_NOTES = 500
_MAX_NOTE_LENGTH = 2000


def read(context: Context, catalog: Catalog) -> Model:
    document = parse(context.source)
    stated = document.attributes.get("version", "").strip()
    if not (stated.isdecimal() and len(stated) < 10):
        raise ModelError(f'{context.name}: its <net> states no version. Today\'s IR files have version="11".')
    if not document.net.layers:
        raise ModelError(f"{context.name}: its <net> has no <layers>")
    version, weights = int(stated), WeightFile(context)
    reader = GraphReader(context.name, catalog, weights, is_early=version < early.FIRST_VERSION)
    graph = reader.main_graph(document.attributes.get("name", ""), document.net)
    graphs = [*reader.bodies, graph]
    mismatch = weights.drop_foreign_values(graphs)
    decompressor = Decompressor()
    roles = Roles(decompressor.codes)
    for each in graphs:
        decompressor.follow(each.nodes, set(each.outputs))
        roles.assign(each)
    owners = _owners(graphs)
    damage = Finding("error", "damaged-file", document.damage) if document.damage else None
    findings = [_version_finding(version), damage, mismatch or weights.fault(owners)]
    return Model(
        "openvino",
        graph,
        graphs=[graph, *reader.bodies],
        version=f"IR {version}",
        metadata=_metadata(document.sections),
        findings=[*filter(None, findings), *reader.findings, *weights.faults_of_constants(owners)],
        catalog=catalog,
        semantics=SEMANTICS,
    )


def _owners(graphs: Sequence[Graph]) -> dict[Tensor, Node | None]:
    """The first layer that computes with each weight, or else the first that prepares it."""
    nodes = sorted((node for graph in graphs for node in graph.nodes), key=lambda node: node.auxiliary)
    return {tensor: node for node in reversed(nodes) for tensor in node.stored_weights or ()}


def _version_finding(version: int) -> Finding | None:
    if version < early.FIRST_VERSION:
        cause = f"this is IR {version}, which today's OpenVINO does not read, so its layers are shown only as stored"
        message = f"{cause}. Convert the original model again."
        return Finding("error", "outdated-format", message, details={"value": version, "minimum": early.FIRST_VERSION})
    if version > _NEWEST_VERSION:
        message = f"this is IR {version}, and is read as if it were IR {_NEWEST_VERSION}"
        return Finding("warning", "outdated-format", message, details={"value": version, "limit": _NEWEST_VERSION})
    return None


def _metadata(sections: Sequence[Element]) -> dict[str, str]:
    """The converter's notes, by their paths: "conversion_parameters.input_model"."""
    notes: dict[str, str] = {}
    waiting = [("", child) for section in sections if section.tag != "statistics" for child in section.children][::-1]
    while waiting and len(notes) < _MAX_NOTES:
        path, element = waiting.pop()
        path = (path + element.attributes.get("name", element.tag))[:_MAX_NOTE_LENGTH]
        if value := element.attributes.get("value"):
            notes[path] = value if len(value) <= _MAX_NOTE_LENGTH else f"{value[:_MAX_NOTE_LENGTH]}…"
        waiting += [(f"{path}.", child) for child in reversed(element.children)]
    return notes
