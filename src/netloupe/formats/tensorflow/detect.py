"""Recognising TensorFlow's files among other protobuf, text and JSON, and finding the main file of a companion."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source

Root = Literal["GraphDef", "MetaGraphDef", "SavedModel", "table", "lone companion"]

_TEXT_ROOTS: dict[str, Root] = {
    "saved_model_schema_version": "SavedModel",
    "meta_graphs": "SavedModel",
    "meta_info_def": "MetaGraphDef",
    "graph_def": "MetaGraphDef",
}
_DATA_SUFFIX = r"(?i)\.data-\d{5}-of-\d{5}$"
_MAX_FIELDS = 32


class FileKind(NamedTuple):
    root: Root
    encoding: Literal["binary", "text", "JSON"] = "binary"


class _Field(NamedTuple):
    number: int
    start: int
    end: int


def file_kind(context: Context) -> FileKind | None:
    if _is_table(context):
        return FileKind("table")
    if context.head[:1] in b'\x08\n\x12"' and (root := _binary_root(context.source)):
        return FileKind(root)
    if checkpoint_prefix(context) is not None:
        return None if find_structure(Context(context.source, context.folder)) else FileKind("lone companion")
    if _is_graph_model(context):
        return FileKind("GraphDef", "JSON")
    root = _text_root(context.head_text)
    return FileKind(root, "text") if root else None


def find_structure(context: Context) -> Source | None:
    """The main file of the checkpoint, SavedModel or TensorFlow.js model that this file is a part of."""
    if (prefix := checkpoint_prefix(context)) is not None:
        is_shard = re.search(_DATA_SUFFIX, context.name)
        return context.companion(*([f"{prefix}.index"] if is_shard else [f"{prefix}.meta", f"{prefix}.index", prefix]))
    if context.name in ("fingerprint.pb", "keras_metadata.pb"):
        return context.companion("saved_model.pb", "saved_model.pbtxt")
    if re.search(r"(?i)shard\d+of\d+(\.bin)?$", context.name):
        return context.companion("model.json")
    if context.name.lower().endswith(".bin") and (source := context.folder.open(f"{context.stem()}.json")):
        return source if _is_graph_model(Context(source)) else None
    return None


def checkpoint_prefix(context: Context) -> str | None:
    """For a data shard or a `checkpoint` file, the prefix of the checkpoint's file names."""
    if shard := re.search(_DATA_SUFFIX, context.name):
        return context.name[: shard.start()]
    # The path is often that of the machine that trained the model.
    latest = re.match(r'\s*model_checkpoint_path ?: *"([^"\n]*)"', context.head_text)
    if latest is None:
        return None
    from netloupe.wire.protobuf_text import parse

    return re.split(r"[/\\]", str(parse(latest[0], context.name).message["model_checkpoint_path"][0]))[-1]


def _is_table(context: Context) -> bool:
    """Whether a file is a checkpoint's table. One starts with its header under the empty key, unless compressed."""
    name = context.name.lower()
    has_header = re.match(rb"\0\0[\x80-\xff]{0,3}[\x01-\x7f][\x08\n]", context.head)
    if has_header and (name.endswith(".index") or ".ckpt" in name):
        return True
    if not (has_header or name.endswith(".index")):
        return False
    from netloupe.wire.leveldb_table import MAGIC

    return context.source.read(max(context.source.size - len(MAGIC), 0)) == MAGIC


def _is_graph_model(context: Context) -> bool:
    text = context.head_text
    if not re.match(r'\s*\{\s*"', text):
        return False
    return re.search(r'"format"\s*:\s*"graph-model"|"modelTopology"\s*:\s*\{\s*"node"\s*:', text) is not None


def _text_root(text: str) -> Root | None:
    first = re.match(r"(?:\s|#[^\n]*\n){0,4096}(\w+)\s*[:{<]", text)
    if first is None:
        return None
    if first[1] in ("node", "library", "versions"):
        return "GraphDef" if re.search(r"""\bop ?: *["']""", text) else None
    return _TEXT_ROOTS.get(first[1])


def _binary_root(source: Source) -> Root | None:
    whole = _Field(0, 0, source.size)
    if source.head(3) == b"\x08\x01\x12":
        return "SavedModel" if _is_meta_graph(source, _first(source, whole, 2)) else None
    return "GraphDef" if _is_graph(source, whole) else "MetaGraphDef" if _is_meta_graph(source, whole) else None


def _is_meta_graph(source: Source, message: _Field | None) -> bool:
    if _is_graph(source, _first(source, message, 2)):
        return True
    # A file may be cut short within the definitions of its operators, which come before the graph.
    definition = _first(source, _first(source, _first(source, message, 1), 2), 1)
    return _is_operator_name(source, _first(source, definition, 1))


def _is_graph(source: Source, message: _Field | None) -> bool:
    """Whether a message is a GraphDef.

    Its first nodes must start with a name and an operator, and one must have an attribute or be a Placeholder or Const.
    """
    for node in (field for field in _fields(source, message) if field.number == 1):
        fields = list(_fields(source, node))
        if [field.number for field in fields[:2]] != [1, 2] or not _is_operator_name(source, fields[1]):
            return False
        attribute = next((field for field in fields if field.number == 5), None)
        if [field.number for field in _fields(source, attribute)] == [1, 2]:
            return True
        if _text(source, fields[1]) in (b"Placeholder", b"Const"):
            return True
    return False


def _is_operator_name(source: Source, field: _Field | None) -> bool:
    return field is not None and re.fullmatch(rb"_*[A-Z][\w>]*", _text(source, field)) is not None


def _text(source: Source, field: _Field) -> bytes:
    return source.read(field.start, min(field.end - field.start, 128))


def _first(source: Source, message: _Field | None, number: int) -> _Field | None:
    return next((field for field in _fields(source, message) if field.number == number), None)


def _fields(source: Source, message: _Field | None) -> Iterator[_Field]:
    return islice(_all_fields(source, message.start, message.end), _MAX_FIELDS) if message else iter(())


def _all_fields(source: Source, position: int, end: int) -> Iterator[_Field]:
    """A message's fields, up to the first with a number over 15 or an unexpected type. A truncated one is clipped."""
    while header := re.match(
        rb"[\x08-\x7f]([\x80-\xff]{0,9}[\0-\x7f])", source.read(position, min(11, end - position))
    ):
        number, wire_type = divmod(header[0][0], 8)
        if wire_type not in (0, 2):
            return
        start = position + header.end()
        length = sum((byte & 127) << 7 * place for place, byte in enumerate(header[1])) if wire_type else 0
        position = min(start + length, end)
        yield _Field(number if wire_type else 0, start, position)
