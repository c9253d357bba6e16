"""Recognising Paddle's files by their first bytes, and finding the program that a weight file belongs to."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

from netloupe.formats import Context

if TYPE_CHECKING:
    from netloupe.storage import Source

Kind = Literal["binary", "json", "tensors", "state_dict", "lite"]

FOLDER_PROGRAMS = ("__model__", "model")
PICKLE_ENDINGS = (".pdparams", ".pdopt", ".pdema", ".pdstates")
# The first block has the index 0 and the parent -1.
_BINARY = rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10\xff{9}\x01"
_JSON = r'(?s)\s*\{\s*("base_code"\s*:\s*\{[^{}]*"pir"|"program"\s*:\s*\{\s*"regions"\s*:)'
# Two versions of 0 around an empty list of sequence offsets, a length, and the element type.
_TENSOR = rb"(?s)\x00{16}[^\x00]\x00{3}\x08[\x00-\x26]"


def file_kind(context: Context) -> Kind | None:
    head = context.head
    if b"\x08\x00\x10\xff" in head[:12] and re.match(_BINARY, head):
        return "binary"
    if b"{" in head[:256] and re.match(_JSON, context.head_text):
        return "json"
    if head.startswith(bytes(16)) and re.match(_TENSOR, head):
        return "tensors"
    name = context.name.lower()
    if head.startswith(b"\x80") and (name.endswith(PICKLE_ENDINGS) or b"StructuredToParameterName@@" in head):
        return "state_dict"
    return "lite" if name.endswith(".nb") and head[:2] in (b"\0\0", b"\1\0", b"\2\0") else None


def detect(context: Context) -> bool:
    """Whether a file is a Paddle model. A weight file counts as a model only if it has no program."""
    kind = file_kind(context)
    return kind is not None and (kind != "tensors" or find_structure(context) is None)


def find_structure(context: Context) -> Source | None:
    name = context.name.lower()
    if name.endswith((".pdiparams", ".pdiparams.info")):
        stem = context.stem(".pdiparams", ".pdiparams.info")
        names = [f"{stem}.json", f"{stem}.pdmodel"]
    elif name in ("__params__", "params") or file_kind(context) == "tensors":
        names = [f"{context.stem()}.model", f"{context.stem()}.pdmodel", *FOLDER_PROGRAMS]
    else:
        return None
    sources = filter(None, map(context.folder.open, names))
    return next((source for source in sources if file_kind(Context(source)) in ("binary", "json")), None)
