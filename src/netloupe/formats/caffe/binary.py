"""Decoding Caffe's binary messages. Forks reuse field numbers, so a layer's type decides what a number means."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from netloupe import budget, limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats.caffe.blobs import binary_blob
from netloupe.formats.caffe.catalog import OperatorExtra, load_catalog
from netloupe.formats.caffe.records import Fields, LayerRecord, Remark
from netloupe.formats.caffe.schema import (
    FIRST_CONTESTED_NUMBER,
    LAYER_MESSAGES,
    FieldSpec,
    enum_names,
    is_block_of,
    message_spec,
)
from netloupe.wire.floats import shortest_float32
from netloupe.wire.protobuf import BYTES, FIXED32, FIXED64, VARINT, Message

_DEEPEST_GUESS = 8
_LONGEST_GUESS = 2**16

Path = tuple[str, ...]


def decode_binary(message: Message, message_type: str) -> tuple[Fields, list[Remark]]:
    decoder = _Decoder()
    return decoder.message(message, message_type, (), ""), decoder.remarks


def _layer_type(message: Message, message_type: str) -> str:
    if message_type == "Layer":
        return message.string(2)
    return enum_names("LayerType").get(message.integer(5), str(message.integer(5)))


class _Decoder:
    def __init__(self, layer_type: str = "") -> None:
        self.layer_type = layer_type
        self.operator = load_catalog().get(layer_type)
        self.remarks: list[Remark] = []

    def message(self, message: Message, message_type: str, path: Path, fork: str) -> Fields:
        """Decode a message. `fork` is the fork that the enclosing field belongs to."""
        spec = message_spec(message_type)
        budget.spend(len(message.fields), message.source.name)
        fields: Fields = {}
        for number, occurrences in message.fields.items():
            candidates = spec.by_number.get(number, ()) if spec else ()
            fitting = [field for field in candidates if _fits(field, occurrences[0][0])]
            if message_type == "Layer" and number >= FIRST_CONTESTED_NUMBER:
                field = self.contested_field(fitting)
            else:
                field = _likeliest(fitting, fork)
            if field is None:
                budget.spend(2 * budget.RECORD, message.source.name)
                fields[f"field {number}"] = _untyped(message, number)
                if not fork:
                    self.remarks.append(Remark("unknown", (*path, f"field {number}"), ""))
                continue
            if field.fork and not fork:
                self.remarks.append(Remark("fork", (*path, field.name), field.fork))
            if values := self.values(message, field, (*path, field.name), fork or field.fork):
                fields[field.name] = values if field.repeated else values[-1]
        return fields

    def contested_field(self, fitting: Sequence[FieldSpec]) -> FieldSpec | None:
        blocks = OperatorExtra.of(self.operator).blocks
        for field in fitting:
            if field.name in blocks or is_block_of(field.name, self.layer_type):
                return field
        # Another type's block is not evidence of a meaning, but NVCaffe's settings and Intel's quantisation apply to
        # any layer.
        general = [field for field in fitting if field.fork == "NVCaffe" or field.name == "quantization_param"]
        return next((field for field in general if field.type == "Quantization" or not message_spec(field.type)), None)

    def values(self, message: Message, field: FieldSpec, path: Path, fork: str) -> list[Any]:
        number = field.number
        if field.type == "string":
            return message.strings(number)
        if field.type == "float":
            return [shortest_float32(value) for value in message.floats(number)]
        if field.type == "double":
            return message.doubles(number)
        if field.type == "Blob":
            return [binary_blob(blob) for blob in message.messages(number)]
        if field.type == "Shape":
            return [shape.integers(1) for shape in message.messages(number)]
        if field.type in LAYER_MESSAGES:
            limits.LAYERS.check(len(message.fields[number]), message.source.name)
            return [_layer(layer, field.type) for layer in message.messages(number)]
        if message_spec(field.type):
            return [self.message(inner, field.type, path, fork) for inner in message.messages(number)]
        if field.type == "bool":
            return [bool(value) for value in message.integers(number)]
        names = enum_names(field.type)
        return [names.get(value, value) for value in message.integers(number)]


def _layer(message: Message, message_type: str) -> LayerRecord:
    decoder = _Decoder(_layer_type(message, message_type))
    return LayerRecord(message.start, decoder.message(message, message_type, (), ""), decoder.remarks)


def _fits(field: FieldSpec, wire_type: int) -> bool:
    if field.type in ("string", "Blob") or message_spec(field.type):
        return wire_type == BYTES
    own = {"float": FIXED32, "double": FIXED64}.get(field.type, VARINT)
    return wire_type == own or (wire_type == BYTES and field.repeated)


def _likeliest(fitting: Sequence[FieldSpec], fork: str) -> FieldSpec | None:
    """Choose a field's meaning: that in the enclosing field's fork, else stock Caffe's, else one that
    all forks share.
    """
    for wanted in (fork, ""):
        for field in fitting:
            if field.fork == wanted:
                return field
    return fitting[0] if len({field.name for field in fitting}) == 1 else None


def _untyped(message: Message, number: int) -> Any:
    """Decode a field that no schema has, by the likeliest interpretation of its wire type."""
    values: list[Any] = []
    for wire_type, start, end in message.fields[number]:
        if wire_type == VARINT:
            values.append(start - 2**64 if start >> 63 else start)
        elif wire_type == FIXED32:
            values.append(shortest_float32(struct.unpack("<f", message.read(start, end))[0]))
        elif wire_type == FIXED64:
            values.append(struct.unpack("<d", message.read(start, end))[0])
        else:
            values.append(_untyped_bytes(message, start, end))
    return values[0] if len(values) == 1 else values


def _untyped_bytes(message: Message, start: int, end: int) -> Any:
    if end - start <= _LONGEST_GUESS and message.depth < _DEEPEST_GUESS:
        data = message.read(start, end)
        if data and data.isascii() and data.decode().isprintable():
            return data.decode()
        try:
            inner = Message(message.source, start, end, message)
            return {f"field {number}": _untyped(inner, number) for number in inner.fields}
        except LimitError:
            raise
        except ModelError:
            pass  # packed numbers or raw bytes
    return f"{end - start:,} bytes"
