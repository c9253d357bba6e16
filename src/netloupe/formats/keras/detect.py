"""Recognising Keras's files by their content."""

from __future__ import annotations

import re

from netloupe.formats import Context

_ARCHIVE_STARTS = (b"metadata.json", b"config.json", b"model.weights.h5")
_MODEL = r'"class_name"\s*:\s*"(Sequential|Functional|Model)"|"inbound_nodes"\s*:|"batch_(input_)?shape"\s*:'
_SAVED_OBJECT = r'"class_name"\s*:\s*"[^"]*",\s*"config"\s*:'


def is_hdf5(head: bytes) -> bool:
    return head.startswith(b"\x89HDF\r\n\x1a\n")


def is_model_json(text: str) -> bool:
    """Whether text, or the start of it, is a Keras model's JSON. A TF.js graph model has nodes instead of classes."""
    return text.lstrip().startswith("{") and '"class_name"' in text and re.search(_MODEL, text) is not None


def is_shard_index(text: str) -> bool:
    return text.lstrip().startswith("{") and '"weight_map"' in text and '.weights.h5"' in text


def detect(context: Context) -> bool:
    head, name = context.head, context.name.lower()
    if is_hdf5(head):
        return ".caffemodel" not in name and ".solverstate" not in name
    if head.startswith(b"PK\3\4"):
        return _is_archive(context)
    if b"{" not in head[:256]:
        return False
    text = context.head_text
    return is_model_json(text) or is_shard_index(text) or _is_tfjs_layers(text) or _is_subclassed(context)


def _is_tfjs_layers(text: str) -> bool:
    """Whether text declares a TF.js layers model. A long list of weights may push its topology past the part read."""
    return '"layers-model"' in text and re.search(r'"format"\s*:\s*"layers-model"', text) is not None


def _is_subclassed(context: Context) -> bool:
    """Whether a file is the config.json of an unzipped model whose class has no list of layers."""
    is_object = context.name.lower() == "config.json" and re.search(_SAVED_OBJECT, context.head_text) is not None
    return is_object and "model.weights.h5" in context.folder.names()


def _is_archive(context: Context) -> bool:
    """Whether a ZIP file is a .keras archive as Keras writes it. A repacked one is opened through its config.json."""
    head = context.head
    if not head.startswith(_ARCHIVE_STARTS, 30):
        return False
    return context.name.lower().endswith(".keras") or (b'{"keras_version"' in head[:256] and b"config.json" in head)
