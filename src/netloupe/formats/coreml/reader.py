"""From a Core ML file to a model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.coreml.damage import read_model_message
from netloupe.formats.coreml.detect import DESCRIPTION, IS_UPDATABLE, VERSION, is_compiled, is_manifest
from netloupe.formats.coreml.features import Description, read_functions
from netloupe.formats.coreml.package import root_model
from netloupe.formats.coreml.reading import Reading
from netloupe.formats.coreml.stages import (
    NETWORKS,
    PIPELINES,
    PROGRAM,
    Specification,
    build_graph,
    read_specification,
    stages_of,
)
from netloupe.model import Finding, Graph, Model, Shape, format_shape
from netloupe.rules import Semantics
from netloupe.wire.protobuf import Message

_KINDS = {**PIPELINES, **NETWORKS, PROGRAM: "ML program"}
_METADATA = {1: "description", 2: "model version", 3: "author", 4: "licence"}
# The first iOS version that runs each version of the specification.
_SYSTEMS = ("11", "11.2", "12", "13", "14", "15", "16", "17", "18", "26")


def read(context: Context, catalog: Catalog) -> Model:
    if is_compiled(context):
        cause = "is part of a compiled Core ML model (.mlmodelc), whose form Apple does not publish"
        raise ModelError(f"{context.name}: {cause}. Open the .mlmodel or .mlpackage that it was compiled from.")
    source, folder = root_model(context) if is_manifest(context) else (context.source, "")
    reading = Reading(context, context.catalog(catalog), source.name, folder)
    message = read_model_message(source)
    root, described = read_specification(message), message.message(DESCRIPTION)
    stages = stages_of(root)
    functions = read_functions(described) if root.kind == PROGRAM else []
    if functions and described:
        default = described.string(21)
        functions.sort(key=lambda function: function.name != (context.graph or default))
        graphs = [
            graph
            for each in functions
            for graph in build_graph(each.name, each, [root._replace(description=each)], reading)
        ]
    else:
        graphs = build_graph("main", root.description, stages, reading)
    version, description = message.integer(VERSION), functions[0] if functions else root.description
    metadata = dict(_metadata(message, description)) | reading.metadata
    reading.findings += _refused_sizes(description, context.inputs)
    return Model(
        "coreml",
        graphs[0],
        graphs=graphs,
        version=f"{_kind_in_words(root, graphs[0])}, version {version}",
        metadata=metadata,
        findings=reading.findings,
        catalog=reading.catalog,
        semantics=_semantics({stage.kind for stage in stages}),
    )


def _kind_in_words(root: Specification, graph: Graph) -> str:
    return _KINDS.get(root.kind) or graph.nodes[0].op


def _refused_sizes(description: Description, sizes: Mapping[str, Shape]) -> Iterator[Finding]:
    """Warn of given sizes that a flexible input does not allow. A fixed input may still be inspected at any size."""
    for feature in description.inputs:
        size = sizes.get(feature.name, sizes.get(""))
        if size and feature.is_flexible and len(size) == len(feature.shape or ()) and not feature.accepts(size):
            message = f"Core ML takes the input {feature.name} as {feature.allowed_sizes}, not as {format_shape(size)}"
            yield Finding("warning", "stored-shape", message, details={"tensor": feature.name, "shape": size})


def _metadata(model: Message, description: Description) -> Iterator[tuple[str, str]]:
    if 1 <= (version := model.integer(VERSION)) <= len(_SYSTEMS):
        yield "needs", f"iOS {_SYSTEMS[version - 1]}"
    if model.integer(IS_UPDATABLE):
        yield "updatable", "yes"
    described = model.message(DESCRIPTION)
    stated = described and described.message(100)
    if stated:
        yield from ((key, text) for number, key in _METADATA.items() if (text := stated.string(number)))
    for role, features in (
        ("input", description.inputs),
        ("output", description.outputs),
        ("state", description.states),
    ):
        yield from ((f"{role} {feature.name}", str(feature)) for feature in features)
    if stated:
        yield from sorted((entry.string(1), entry.string(2)) for entry in stated.messages(100))


def _semantics(kinds: set[int]) -> Semantics:
    """The semantics for these kinds of model. Each family's lowerings are imported only if the file needs them."""
    semantics = Semantics()
    if PROGRAM in kinds:
        from netloupe.formats.coreml.program.lower import SEMANTICS

        semantics = SEMANTICS
    lowerings = dict(semantics.lowerings)
    if not kinds.isdisjoint(NETWORKS):
        from netloupe.formats.coreml.network import lower as network

        lowerings |= network.LOWERINGS
    if kinds - {PROGRAM, *NETWORKS}:
        from netloupe.formats.coreml.classical import lower as classical

        lowerings |= classical.lowers
    return replace(semantics, lowerings=lowerings)
