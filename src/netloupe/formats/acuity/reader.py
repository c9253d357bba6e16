"""An Acuity model, from its graph and whichever companions lie beside it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence

from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.acuity.companions import Companions
from netloupe.formats.acuity.dialect import Dialect, Setting, dialect_of, is_from_tensorflow
from netloupe.formats.acuity.inputs import preprocessing
from netloupe.formats.acuity.loose import as_mapping
from netloupe.formats.acuity.lower import semantics_for
from netloupe.formats.acuity.structure import GraphBuilder
from netloupe.formats.acuity.weights import attach_weights
from netloupe.model import Details, Finding, Graph, Model
from netloupe.model.text import format_value, list_some
from netloupe.storage import read_text
from netloupe.storage.text import wide_or_marked_encoding
from netloupe.wire.json_text import parse_json


def read(context: Context, catalog: Catalog) -> Model:
    repeated: list[str] = []
    document = as_mapping(parse_json(read_text(context.source), context.name, repeated))
    header, layers = as_mapping(document.get("MetaData")), document.get("Layers")
    if not isinstance(layers, dict):
        raise ModelError(f"{context.name}: has no object named Layers at its top level, as an Acuity graph must")
    dialect = dialect_of(header.get("Platform"), map(as_mapping, layers.values()))
    findings = list(_file_findings(context, dialect, repeated))
    companions = Companions(context, findings)
    builder = GraphBuilder(context.name, catalog, dialect, companions, findings)
    name = header.get("Name")
    main = builder.build(name if name and isinstance(name, str) else context.stem(), document, ChainMap())
    graphs = [main, *builder.subnets]
    if companions.weights:
        attach_weights(graphs, companions.weights, companions.encodings, findings)
    findings += _stray_encodings(graphs, companions)
    metadata = {key: format_value(value) for key, value in header.items()}
    for key, port in companions.ports.items():
        metadata.update(preprocessing(key, port))
    return Model(
        "acuity",
        main,
        graphs=graphs,
        version=dialect.value,
        metadata=metadata,
        findings=findings,
        catalog=catalog,
        semantics=semantics_for(
            Setting(dialect, is_from_tensorflow(header), builder.outer_names), companions.encodings
        ),
    )


def _file_findings(context: Context, dialect: Dialect, repeated: Sequence[str]) -> Iterator[Finding]:
    if encoding := wide_or_marked_encoding(context.head):
        message = f"{context.name} is saved as {encoding}, which Acuity may refuse. Save it as UTF-8 without a BOM."
        yield Finding("warning", "runtime-rejects", message)
    if repeated:
        yield Finding(
            "warning", "repeated-name", f"the JSON repeats {list_some(repeated)}; only the last of each counts"
        )
    if dialect is Dialect.OLD_CAFFE:
        message = "its platform is caffe, but its axes are channels last, as only old tools wrote. Convert it again."
        yield Finding("warning", "outdated-format", message)


def _stray_encodings(graphs: Sequence[Graph], companions: Companions) -> Iterator[Finding]:
    keys = {node.name for graph in graphs for node in graph.nodes}
    if strays := [tensor for tensor in companions.encodings if tensor.rpartition(":")[0] not in keys]:
        cause = f"{len(strays):,} of its {len(companions.encodings):,} entries name layers that the graph lacks"
        message = f"{companions.quantize_name}: {cause}: {list_some(strays, 2)}. Is it another graph's?"
        details: Details = {"count": len(strays), "total": len(companions.encodings)}
        yield Finding("warning", "companion-ignored", message, details=details)
