"""Detecting Caffe's files, which have no magic number and resemble other protobuf."""

from __future__ import annotations

import math
import re
from typing import Literal

from netloupe import budget
from netloupe.formats import Context
from netloupe.storage import read_text
from netloupe.wire.protobuf import BYTES, VARINT, Field

FileKind = Literal["text net", "solver", "binary net", "solver state", "mean", "hdf5"]

COMMENT_OR_STRING = r"""(?:#|//)[^\n]*|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?"""
_TEXT_STEP = r"""\b(\w+)\s*(?::\s*)?(\[\s*[{<]|[{<"])|[{<}>]"""
_LAYER_START = r"(?m)^[ \t]{0,80}layers?\s{0,80}(?::\s{0,80})?\{\s{0,80}(?:name|type|bottom|top|layer)\b"
_NET_BLOCKS = ("layer", "layers", "input_shape")
_SOLVER_BLOCKS = ("net_param", "train_net_param", "test_net_param")
_SOLVER_PATHS = ("net", "train_net", "test_net")
_MAX_FIELDS = 256


def file_kind(context: Context) -> FileKind | None:
    if context.head.startswith(b"\x89HDF"):
        return "hdf5" if re.search(r"(?i)\.(caffemodel|solverstate)", context.name) else None
    return _binary_kind(context) or _text_kind(context)


def _text_kind(context: Context) -> FileKind | None:
    text = _without_comments_and_strings(context.head_text)
    if context.source.size > len(context.head) and not text.strip() and ".prototxt" in context.name.lower():
        budget.spend(context.source.size // 2, context.name)
        text = _without_comments_and_strings(read_text(context.source))
    # A syntax error near the start hides the structure, but then the name and a layer's first line are enough.
    is_named_net = ".prototxt" in context.name.lower() and re.search(_LAYER_START, text)
    return _kind_by_structure(text) or ("text net" if is_named_net else None)


def _kind_by_structure(text: str) -> FileKind | None:
    if not re.match(r"\s*\w+\s*[:{<]", text):
        return None
    depth = 0
    for step in re.finditer(_TEXT_STEP, text):
        name, is_string = step[1], step[2] == '"'
        if depth == 0 and name in (_SOLVER_PATHS if is_string else _SOLVER_BLOCKS):
            return "solver"
        if depth == 0 and not is_string and name in _NET_BLOCKS:
            return "text net"
        if not is_string:
            depth += -1 if step[0] in "}>" else 1
    return "text net" if re.search(r'\binput ?: *"\s+input_dim ?:', text) else None


def _without_comments_and_strings(text: str) -> str:
    """Remove the comments, and replace each string with one quotation mark."""
    return re.sub(COMMENT_OR_STRING, lambda noise: '"' if noise[0][0] in "\"'" else "", text)


def _binary_kind(context: Context) -> FileKind | None:
    fields = _first_fields(context, 0, context.source.size, end_at_layer=True)
    if _has(fields, 100, BYTES):
        layer = _first_fields(context, *fields[100][1:])
        return "binary net" if _has(layer, 1, BYTES) or _has(layer, 2, BYTES) else None
    if _has(fields, 1, VARINT) and _has(fields, 3, BYTES):
        return "solver state" if max(fields) <= 4 and _is_blob(_first_fields(context, *fields[3][1:])) else None
    if _has(fields, 2, BYTES) and not _has(fields, 1, VARINT):
        return "binary net" if _is_old_layer(context, _first_fields(context, *fields[2][1:])) else None
    return "mean" if _is_blob(fields) and _is_sized_blob(context, fields) else None


def _is_old_layer(context: Context, layer: dict[int, Field]) -> bool:
    if _has(layer, 5, VARINT):
        return all(layer[number][0] == BYTES for number in (2, 3, 4) if number in layer) and len(layer) > 1
    if not _has(layer, 1, BYTES) or not set(layer) <= {1, 2, 3}:
        return False
    inner = _first_fields(context, *layer[1][1:])
    return _has(inner, 1, BYTES) and _has(inner, 2, BYTES) and _is_word(context, inner[2])


def _is_word(context: Context, field: Field) -> bool:
    return re.fullmatch(rb"\w{1,40}", context.head[field[1] : field[2]]) is not None


def _is_blob(fields: dict[int, Field]) -> bool:
    sizes_fit = all(fields[number][0] == VARINT for number in (1, 2, 3, 4) if number in fields)
    return sizes_fit and max(fields, default=0) <= 13 and any(_has(fields, number, BYTES) for number in (5, 8, 12))


def _is_sized_blob(context: Context, fields: dict[int, Field]) -> bool:
    if all(number in fields for number in (1, 2, 3, 4, 5)):
        return math.prod(fields[number][1] for number in (1, 2, 3, 4)) * 4 == fields[5][2] - fields[5][1]
    if _has(fields, 7, BYTES) and min(fields) >= 5:
        return set(_first_fields(context, *fields[7][1:])) == {1}
    return context.name.lower().endswith(".binaryproto")


def _has(fields: dict[int, Field], number: int, wire_type: int) -> bool:
    return number in fields and fields[number][0] == wire_type


def _first_fields(context: Context, position: int, end: int, end_at_layer: bool = False) -> dict[int, Field]:
    """The first occurrence of each leading field. The last may run past the end, as in a file that is cut short."""
    fields: dict[int, Field] = {}
    end = min(end, context.source.size)
    for _ in range(_MAX_FIELDS):
        header = context.source.read(position, min(20, end - position)) if position < end else b""
        match = re.match(rb"([\x80-\xff]{0,4}[\0-\x7f])([\x80-\xff]{0,9}[\0-\x7f])", header)
        if match is None:
            break
        tag, value = (sum((byte & 127) << 7 * i for i, byte in enumerate(part)) for part in match.groups())
        number, wire_type = divmod(tag, 8)
        if number == 0 or wire_type not in (VARINT, BYTES):
            break
        position += match.end()
        fields.setdefault(number, (VARINT, value, 0) if wire_type == VARINT else (BYTES, position, position + value))
        position += value if wire_type == BYTES else 0
        if number == 100 or (end_at_layer and number == 2 and not _has(fields, 1, VARINT)):
            break
    return fields
