"""Converting a tree of protobuf text to Caffe's types. Fields that no schema has are kept as they are written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.formats.caffe.blobs import text_blob
from netloupe.formats.caffe.records import Damage, Fields, LayerRecord, Remark
from netloupe.formats.caffe.schema import INTEGERS, LAYER_MESSAGES, REALS, FieldSpec, enum_names, message_spec
from netloupe.storage import Source, read_text
from netloupe.storage.text import wide_or_marked_encoding
from netloupe.wire import protobuf_text
from netloupe.wire.protobuf_text import Document, Quoted, TextMessage, integer, real

_BOOLEANS = {"true": True, "True": True, "t": True, "1": True, "false": False, "False": False, "f": False, "0": False}
_RANGES = {"uint32": range(2**32), "int32": range(-(2**31), 2**31), "int64": range(-(2**63), 2**63)}

Path = tuple[str, ...]


class DecodedText(NamedTuple):
    fields: Fields
    remarks: list[Remark]
    damage: list[Damage]


def decode_text_file(source: Source, message_type: str) -> DecodedText:
    decoded = decode_document(protobuf_text.parse(read_text(source), source.name), source.name, message_type)
    return decoded._replace(remarks=[*encoding_remarks(source), *decoded.remarks])


def encoding_remarks(source: Source) -> Iterator[Remark]:
    if encoding := wide_or_marked_encoding(source.head(8)):
        yield Remark("encoding", (source.name,), encoding)


def decode_document(document: Document, file_name: str, message_type: str) -> DecodedText:
    decoder = _Decoder(file_name)
    for what, place in document.irregularities.items():
        decoder.remarks.append(Remark("spelling", (), f"{what} ({file_name}, {place})"))
    return DecodedText(decoder.message(document.message, message_type, ()), decoder.remarks, [])


class _Decoder:
    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.remarks: list[Remark] = []

    def message(self, message: TextMessage, message_type: str, path: Path) -> Fields:
        spec = message_spec(message_type)
        known = spec.by_name if spec else {}
        fields: Fields = {}
        for name, values in message.items():
            field = known.get(name)
            if field is None:
                budget.spend(budget.RECORD, self.file_name)
                self.remarks.append(Remark("unknown", (*path, name), message_type))
                fields[name] = self.untyped(values, (*path, name))
            elif field.fork:
                fields[name] = self.fork_field(field, values, (*path, name))
            elif typed := self.values(field, values, (*path, name)):
                if len(typed) > 1 and not field.repeated:
                    self.remarks.append(Remark("spelling", (*path, name), "given twice; the last is shown"))
                fields[name] = typed if field.repeated else typed[-1]
        return fields

    def fork_field(self, field: FieldSpec, values: list[str | TextMessage], path: Path) -> Any:
        """Decode a fork's field. Forks declare the same name differently, so nothing inside it counts as wrong."""
        start = len(self.remarks)
        typed = self.values(field, values, path)
        self.remarks[start:] = [remark for remark in self.remarks[start:] if remark.kind == "placeholder"]
        self.remarks.append(Remark("fork", path, field.fork))
        return typed if field.repeated or len(typed) != 1 else typed[0]

    def values(self, field: FieldSpec, values: list[str | TextMessage], path: Path) -> list[Any]:
        is_message = field.type == "Blob" or message_spec(field.type) is not None
        if field.type in LAYER_MESSAGES:
            limits.LAYERS.check(len(values), self.file_name)
        typed = []
        for value in values:
            if isinstance(value, str) == is_message:
                needed = "a block in braces" if is_message else "a single value"
                self.remarks.append(Remark("invalid", path, f"must be {needed}, and is left out"))
            elif isinstance(value, str):
                typed.append(self.scalar(field.type, value, path))
            else:
                typed.append(self.block(field.type, value, path))
        return typed

    def block(self, message_type: str, message: TextMessage, path: Path) -> Any:
        if message_type == "Blob":
            return text_blob(message, self.file_name)
        if message_type in LAYER_MESSAGES:
            layer = _Decoder(self.file_name)
            return LayerRecord(message.offset, layer.message(message, message_type, ()), layer.remarks)
        fields = self.message(message, message_type, path)
        return fields.get("dim", []) if message_type == "Shape" else fields

    def scalar(self, type_name: str, word: str, path: Path) -> Any:
        is_quoted, word = isinstance(word, Quoted), str(word)
        if type_name == "string":
            if not is_quoted:
                self.remarks.append(Remark("spelling", path, "without quotes"))
            return word
        if type_name in INTEGERS:
            value: Any = self.integer(type_name, word, path)
        elif type_name in REALS:
            value = real(word)
        else:
            value = self.boolean(word, path) if type_name == "bool" else self.enum(type_name, word, path)
        if value is None:
            self.remarks.append(Remark("placeholder", path, word))
            return word
        if is_quoted:
            self.remarks.append(Remark("spelling", path, "in quotes"))
        return value

    def integer(self, type_name: str, word: str, path: Path) -> int | str | None:
        value = integer(word)
        if value is None:
            number = real(word)
            if number is None:
                return None
            if number.is_integer():
                self.remarks.append(Remark("spelling", path, f"written as {word[:20]}, not as a whole number"))
                value = int(number)
        if value is None or value not in _RANGES[type_name]:
            self.remarks.append(Remark("invalid", path, f"is {word[:20]}, which is no {type_name}"))
            return word
        return value

    def boolean(self, word: str, path: Path) -> bool | None:
        if word not in _BOOLEANS and word.lower() in _BOOLEANS:
            self.remarks.append(Remark("spelling", path, f"written as {word}, not as {word.lower()}"))
        return _BOOLEANS.get(word.lower())

    def enum(self, type_name: str, word: str, path: Path) -> str | None:
        names = enum_names(type_name)
        number = integer(word)
        if number is not None and number in names:
            return names[number]
        if word in names.values() or type_name == "LayerType":  # the catalogue checks layer types
            return word
        if word.upper() in names.values():
            self.remarks.append(Remark("spelling", path, f"written as {word}, not as {word.upper()}"))
            return word.upper()
        if not word.replace("_", "").isalnum():
            return None
        self.remarks.append(Remark("unknown", (*path[:-1], f"{path[-1]}: {word}"), type_name))
        return word

    def untyped(self, values: list[str | TextMessage], path: Path) -> Any:
        plain: list[Any] = []
        for value in values:
            if isinstance(value, TextMessage):
                plain.append({name: self.untyped(inner, path) for name, inner in value.items()})
            elif isinstance(value, Quoted):
                plain.append(str(value))
            else:
                number = integer(value)
                plain.append(number if number is not None else self.untyped_word(value, path))
        return plain[0] if len(plain) == 1 else plain

    def untyped_word(self, word: str, path: Path) -> Any:
        if (number := real(word)) is not None:
            return number
        if not word.isidentifier():
            self.remarks.append(Remark("placeholder", path, word))
        return _BOOLEANS.get(word, word) if len(word) > 1 else word
