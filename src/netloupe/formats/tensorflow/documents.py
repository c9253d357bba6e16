"""The outermost message of a binary or text file."""

from __future__ import annotations

import re

from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.tensorflow.detect import FileKind
from netloupe.model import Finding
from netloupe.storage import BytesSource, read_text
from netloupe.wire.protobuf import BYTES, Message, scan

_PARTS = {
    "GraphDef": {1: "a node", 2: "its library of functions"},
    "MetaGraphDef": {1: "its list of operators", 2: "its graph", 4: "a collection", 5: "a signature"},
    "SavedModel": {2: "its MetaGraph"},
}


def read_document(context: Context, kind: FileKind) -> tuple[Message, list[Finding]]:
    if kind.encoding == "binary":
        return _binary(context, kind), []
    from netloupe.formats.tensorflow.transcoding import from_text

    data, irregularities = from_text(read_text(context.source), kind.root, context.name)
    findings = [
        Finding("warning", "runtime-rejects", f"{place}: TensorFlow refuses {what}")
        for what, place in irregularities.items()
    ]
    return Message(BytesSource(context.name, data)), findings


def _binary(context: Context, kind: FileKind) -> Message:
    """Parse a binary file. If it is cut short, the error names the part in which it ends."""
    try:
        return Message(context.source)
    except LimitError:
        raise
    except ModelError as error:
        parts = _PARTS[kind.root]
        if kind.root == "GraphDef" and (last := _last_whole_node(context)):
            parts = parts | {1: f"the node after {last:.200}"}
        raise ModelError(re.sub(r"(?<=but )field (\d+)", lambda m: parts.get(int(m[1]), m[0]), str(error))) from None


def _last_whole_node(context: Context) -> str:
    last = None
    try:
        for number, (wire_type, start, end) in scan(context.source):
            last = (start, end) if (number, wire_type) == (1, BYTES) else last
    except ModelError:
        pass  # the damage is already known
    return Message(context.source, *last).string(1) if last else ""
