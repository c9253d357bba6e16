"""The fields of Caffe's messages, in stock Caffe and in the forks that we know."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

INTEGERS = frozenset({"int32", "int64", "uint32"})
REALS = frozenset({"float", "double"})
LAYER_MESSAGES = frozenset({"Layer", "V1Layer"})
FIRST_CONTESTED_NUMBER = 137
"""From this field number up, a layer's fields mean different things in different forks."""


class FieldSpec(NamedTuple):
    number: int
    name: str
    type: str
    """A scalar type, or the name of an enum or a message."""
    repeated: bool
    fork: str
    """The fork that defines the field; empty for stock Caffe."""


class MessageSpec(NamedTuple):
    by_name: Mapping[str, FieldSpec]
    by_number: Mapping[int, list[FieldSpec]]
    """The meanings of each field number, which forks reuse. Stock Caffe's meaning comes first."""


class _SchemaFile(msgspec.Struct):
    version: int
    enums: dict[str, dict[str, int]]
    messages: dict[str, dict[str, str]]
    """For each message and fork, comma-separated fields as "NUMBER NAME TYPE". TYPE ends in [] if repeated."""


@functools.cache
def _schema() -> _SchemaFile:
    return msgspec.json.decode(Path(__file__).with_name("schema.json").read_bytes(), type=_SchemaFile)


@functools.cache
def message_spec(name: str) -> MessageSpec | None:
    if name not in _schema().messages:
        return None
    by_name: dict[str, FieldSpec] = {}
    by_number: dict[int, list[FieldSpec]] = {}
    for fork, fields in _schema().messages[name].items():
        for number, field_name, type_name in map(str.split, fields.split(",")):
            field = FieldSpec(int(number), field_name, type_name.removesuffix("[]"), type_name.endswith("[]"), fork)
            by_name.setdefault(field.name, field)
            by_number.setdefault(field.number, []).append(field)
    return MessageSpec(by_name, by_number)


@functools.cache
def enum_names(name: str) -> Mapping[int, str]:
    """The names of an enum's values by number; empty for a type that is not an enum."""
    return {number: label for label, number in _schema().enums.get(name, {}).items()}


def is_block_of(block: str, layer_type: str) -> bool:
    """Whether a block is named after a layer type, as `prior_box_param` is after PriorBox."""
    return block.removesuffix("_param").replace("_", "").lower() == layer_type.replace("_", "").lower()
