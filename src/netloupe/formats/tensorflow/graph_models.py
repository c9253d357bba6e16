"""TensorFlow.js graph models: a GraphDef in JSON, whose constants are in shard files."""

from __future__ import annotations

from typing import Any

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.tensorflow.reading import Reading, start_reading
from netloupe.formats.tensorflow.signatures import read_signature, whole_graph
from netloupe.formats.tensorflow.transcoding import from_json
from netloupe.formats.tfjs_weights import read_weights
from netloupe.model import Finding, Graph, Tensor
from netloupe.model.text import list_some, plural
from netloupe.storage import BytesSource, read_text
from netloupe.wire.json_text import parse_json
from netloupe.wire.protobuf import Message


def read_graph_model(context: Context) -> tuple[Reading, list[Graph], dict[str, str]]:
    """Read a TensorFlow.js graph model. Returns the reading state, its graph and its metadata."""
    document = parse_json(read_text(context.source), context.name)
    topology = _message(context, document, "modelTopology", "GraphDef")
    if topology is None:
        raise ModelError(f"{context.name}: has no modelTopology, so there is no graph to show")
    reading = start_reading(context, topology)
    weights = read_weights(context, document.get("weightsManifest"), reading.findings)
    for tensor in weights.values():
        tensor.role = "constant"
    reading.stored_elsewhere = weights
    owner = document if "signature" in document else document.get("userDefinedMetadata")
    signature = _message(context, owner, "signature", "Signature")
    graph = whole_graph(reading, "main", read_signature(signature) if signature else None)
    graph.loose_weights = list(weights.values())
    reading.findings += _unlisted(reading, weights)
    names = {"generatedBy": "producer", "convertedBy": "converter"}
    return reading, [graph], {name: document[key] for key, name in names.items() if isinstance(document.get(key), str)}


def _message(context: Context, owner: Any, key: str, kind: str) -> Message | None:
    stated = owner.get(key) if isinstance(owner, dict) else None
    return (
        Message(BytesSource(context.name, from_json(stated, kind, context.name))) if isinstance(stated, dict) else None
    )


def _unlisted(reading: Reading, weights: dict[str, Tensor]) -> list[Finding]:
    names = [tensor.name for tensor in reading.weights.values() if tensor.data is None and tensor.name not in weights]
    if not names:
        return []
    message = f"the weightsManifest lacks {plural(len(names), 'constant')} ({list_some(names)})"
    return [Finding("error", "weights-missing", message, details={"count": len(names)})]
