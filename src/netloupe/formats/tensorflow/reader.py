"""From any of TensorFlow's files to a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.tensorflow.bundle import Checkpoint, open_checkpoint
from netloupe.formats.tensorflow.checkpoints import read_checkpoint
from netloupe.formats.tensorflow.detect import FileKind, file_kind
from netloupe.formats.tensorflow.documents import read_document
from netloupe.formats.tensorflow.lower import SEMANTICS
from netloupe.formats.tensorflow.reading import CONSTANTS, Reading, start_reading
from netloupe.formats.tensorflow.roles import mark_learned
from netloupe.formats.tensorflow.signatures import function_graphs, read_signatures, signature_graph, whole_graph
from netloupe.formats.tensorflow.training import forward_nodes
from netloupe.formats.tensorflow.variables import ObjectGraph, read_graph_variables
from netloupe.model import Finding, Graph, Model
from netloupe.model.text import list_some, plural
from netloupe.wire.protobuf import Message


def read(context: Context) -> Model:
    kind = file_kind(context) or FileKind("GraphDef")
    if kind.root == "table":
        return read_checkpoint(context)
    if kind.root == "lone companion":
        raise ModelError(f"{context.name}: belongs to a checkpoint, but the .index file of that is not beside it")
    if kind.encoding == "JSON":
        from netloupe.formats.tensorflow.graph_models import read_graph_model

        return _finish(*read_graph_model(context), "TensorFlow.js graph model")
    message, findings = read_document(context, kind)
    read_root = {"GraphDef": _graph_def, "MetaGraphDef": _meta_graph, "SavedModel": _saved_model}[kind.root]
    model = read_root(context, message)
    model.version += ", text" if kind.encoding == "text" else ""
    model.findings += findings
    return model


def _graph_def(context: Context, message: Message) -> Model:
    reading = start_reading(context, message)
    read_graph_variables(reading, None, Checkpoint(context))
    if count := len(reading.weights):
        cause = f"it has {plural(count, 'variable')}, whose values a GraphDef does not hold"
        remedy = "Open the checkpoint's .meta file, or freeze the graph."
        reading.findings.append(Finding("info", "weights-missing", f"{cause}. {remedy}", details={"count": count}))
    return _finish(reading, _flat_graphs(reading), {}, "GraphDef")


def _meta_graph(context: Context, message: Message) -> Model:
    reading = start_reading(context, message.message(2))
    checkpoint = _checkpoint(context, reading, context.stem(".meta.txt", ".meta"))
    read_graph_variables(reading, message, checkpoint)
    signatures = [signature_graph(reading, *named, keeps_names=True) for named in read_signatures(message).items()]
    return _finish(reading, [*_flat_graphs(reading), *signatures], _metadata(message), "MetaGraph")


def _saved_model(context: Context, saved_model: Message) -> Model:
    """Read a SavedModel. `--graph` may select a MetaGraph by its tags; the default is the one for serving."""
    tagged = {_tags(message): message for message in reversed(list(saved_model.messages(2)))}
    tags = min(tagged, key=lambda tags: (tags != context.graph, tags != "serve", "serve" not in tags, tags), default="")
    message = tagged.get(tags)
    reading = start_reading(context, message and message.message(2))
    assert message is not None
    checkpoint, objects = _checkpoint(context, reading, "variables/variables"), None
    if object_graph := message.message(7):
        objects = ObjectGraph(reading, object_graph, checkpoint)
    else:
        read_graph_variables(reading, message, checkpoint)
    graphs = [signature_graph(reading, *named, keeps_names=not objects) for named in read_signatures(message).items()]
    if objects and not graphs:
        graphs = list(function_graphs(reading, objects)) or [Graph("variables", [])]
    graphs = graphs or _flat_graphs(reading)
    metadata = _metadata(message)
    if len(tagged) > 1:
        metadata["other tags"] = "; ".join(sorted(set(tagged) - {tags}))
    if tags == context.graph and all(graph.name != tags for graph in graphs):
        graphs[0].name = tags
    return _finish(reading, graphs, metadata, "SavedModel 2" if objects else "SavedModel 1")


def _checkpoint(context: Context, reading: Reading, prefix: str) -> Checkpoint:
    if not reading.has_variables:
        return Checkpoint(context)
    checkpoint = open_checkpoint(context, prefix)
    reading.findings += checkpoint.findings
    return checkpoint


def _flat_graphs(reading: Reading) -> list[Graph]:
    """A graph of every node and, for a training graph, a second one of the forward network alone."""
    graph = whole_graph(reading, "main")
    graph.loose_weights = [reading.weights[node] for node in reading.graph_def.nodes.values() if node.op in CONSTANTS]
    forward = forward_nodes(reading.graph_def.nodes, reading.catalog) if reading.has_variables else []
    return [graph, whole_graph(reading, "forward", only=forward)] if forward else [graph]


def _tags(meta_graph: Message) -> str:
    info = meta_graph.message(1)
    return ",".join(sorted(info.strings(4))) if info else ""


def _metadata(meta_graph: Message) -> dict[str, str]:
    info = meta_graph.message(1)
    stated = {
        "producer": f"TensorFlow {version}" if info and (version := info.string(5)) else "",
        "tags": _tags(meta_graph),
        "assets": ", ".join(asset.string(2) for asset in meta_graph.messages(6)),
    }
    return {key: value for key, value in stated.items() if value}


def _finish(reading: Reading, graphs: Sequence[Graph], metadata: Mapping[str, str], version: str) -> Model:
    """Assemble the model. The first graph is the main one, and also holds the variables that no layer does."""
    main = graphs[0]
    if reading.variables:
        mark_learned(reading.variables, reading.weights.values())
    for graph in graphs:
        held = {tensor for node in graph.nodes for tensor in node.stored_weights or ()}
        inside = (node.stored_weights or () for body in graph.with_bodies()[1:] for node in body.nodes)
        others = chain(graph.loose_weights, reading.variables if graph is main else (), *inside)
        graph.loose_weights = [tensor for tensor in dict.fromkeys(others) if tensor not in held]
    if names := reading.graph_def.repeated_names:
        message = f"several nodes have the name {list_some(names)}, and only the first is shown"
        reading.findings.append(Finding("error", "repeated-name", message, details={"count": len(names)}))
    bodies = [body for graph in graphs for body in graph.with_bodies()[1:]]
    is_quantized = any(tensor.quantization for tensor in reading.weights.values())
    return Model(
        "tensorflow",
        main,
        graphs=[*graphs, *bodies],
        version=version,
        metadata=metadata,
        findings=reading.findings,
        catalog=reading.catalog,
        semantics=replace(SEMANTICS, quantizes_implicitly=True) if is_quantized else SEMANTICS,
    )
