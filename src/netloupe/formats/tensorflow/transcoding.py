"""Protobuf's text form and its JSON form as binary protobuf, so that one reader serves all three."""

from __future__ import annotations

import base64
import functools
import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.formats.tensorflow.schema import DATA_TYPES, MESSAGES, UNREAD
from netloupe.model.dtypes import as_float32
from netloupe.wire import protobuf_text
from netloupe.wire.protobuf import BYTES, FIXED32, FIXED64, VARINT

_TYPE_NUMBERS = {"DT_INVALID": 0} | {name: number for number, name in enumerate(DATA_TYPES, 1)}
_BOOLEANS = {"true": 1, "t": 1, "1": 1, "false": 0, "f": 0, "0": 0}
_EXPECTED = {"int": "a whole number", "float": "a number", "double": "a number", "bool": "true or false"}
_EXPECTED |= {"DataType": "an element type", "string": "a string", "bytes": "a string"}


def from_text(text: str, root: str, file: str) -> tuple[bytes, dict[str, str]]:
    """Convert text to binary. Also returns what we accepted although protobuf would refuse it, with its place."""
    document = protobuf_text.parse(text, file)
    return _Text(file, text).message(document.message, root), document.irregularities


def from_json(document: Any, root: str, file: str) -> bytes:
    return _Json(file).message(document, root)


@functools.cache
def _fields(message: str) -> dict[str, tuple[int, str] | None]:
    """A message's fields by their snake_case and camelCase names; `None` for a field that is known but not read."""
    declared = f"key=1:string value=2:{message[1:-1]}" if message[0] == "{" else MESSAGES[message]
    fields: dict[str, tuple[int, str] | None] = dict.fromkeys(UNREAD.get(message, "").split())
    fields |= {name: (int(number), kind) for name, number, kind in re.findall(r"(\w+)=(\d+):(\S+)", declared)}
    return fields | {re.sub(r"_(.)", lambda word: word[1].upper(), name): field for name, field in fields.items()}


def _varint(number: int) -> bytes:
    number %= 2**64
    data = bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    data.append(number)
    return bytes(data)


class _Encoder(ABC):
    is_strict = True
    """Whether an unknown field is an error. TensorFlow.js ignores unknown fields."""

    def __init__(self, file: str) -> None:
        self.file = file

    @abstractmethod
    def place(self, message: Mapping[str, Any]) -> str: ...

    @abstractmethod
    def occurrences(self, value: Any, kind: str) -> Iterable[Any]: ...

    @abstractmethod
    def text(self, value: Any, kind: str) -> bytes | None: ...

    def message(self, message: Mapping[str, Any], kind: str) -> bytes:
        budget.spend(budget.RECORD, self.file)
        fields, parts = _fields(kind), []
        for name, stated in message.items():
            if name not in fields and kind in UNREAD and self.is_strict:
                raise ModelError(f"{self.file}: {self.place(message)}: {name:.40} is no field that may stand here")
            if field := fields.get(name):
                for value in self.occurrences(stated, field[1]):
                    encoded = self.field(value, *field)
                    if encoded is None:
                        cause = f"{name} must be {_EXPECTED.get(field[1], 'a block of fields')}, not {value!s:.40}"
                        raise ModelError(f"{self.file}: {self.place(message)}: {cause}")
                    parts.append(encoded)
        return b"".join(parts)

    def field(self, value: Any, number: int, kind: str) -> bytes | None:
        """Encode one field; `None` if the value is not of the type `kind`."""
        if isinstance(value, Mapping) == (kind in _EXPECTED):
            return None
        if kind in ("float", "double"):
            real = protobuf_text.real(str(value))
            if real is None:
                return None
            if kind == "float":
                return _varint(number << 3 | FIXED32) + struct.pack("<f", as_float32(real))
            return _varint(number << 3 | FIXED64) + struct.pack("<d", real)
        if kind in ("int", "bool", "DataType"):
            whole = _whole_number(str(value), kind)
            return None if whole is None else _varint(number << 3 | VARINT) + _varint(whole)
        data = self.text(value, kind) if kind in _EXPECTED else self.message(value, kind)
        return None if data is None else _varint(number << 3 | BYTES) + _varint(len(data)) + data


def _whole_number(word: str, kind: str) -> int | None:
    if kind == "bool":
        return _BOOLEANS.get(word.lower())
    if kind == "DataType" and (number := _TYPE_NUMBERS.get(word.upper().removesuffix("_REF"))) is not None:
        return number
    number = protobuf_text.integer(word)
    return number if number is not None and -(2**63) <= number < 2**64 else None


class _Text(_Encoder):
    def __init__(self, file: str, text: str) -> None:
        super().__init__(file)
        self._text = text

    def place(self, message: Mapping[str, Any]) -> str:
        line = self._text.count("\n", 0, getattr(message, "offset", 0)) + 1
        return f"the block at line {line}"

    def occurrences(self, value: Any, kind: str) -> Iterable[Any]:
        return list(value)

    def text(self, value: Any, kind: str) -> bytes | None:
        return value.as_bytes() if isinstance(value, protobuf_text.Quoted) else None


class _Json(_Encoder):
    is_strict = False

    def __init__(self, file: str) -> None:
        super().__init__(file)
        self._node = ""

    def message(self, message: Mapping[str, Any], kind: str) -> bytes:
        if kind != "Node":
            return super().message(message, kind)
        self._node = str(message.get("name"))
        data = super().message(message, kind)
        self._node = ""
        return data

    def place(self, message: Mapping[str, Any]) -> str:
        return f"node {self._node:.200}" if self._node else "outside its nodes"

    def occurrences(self, value: Any, kind: str) -> Iterable[Any]:
        if kind[0] == "{" and isinstance(value, dict):
            return ({"key": key, "value": item} for key, item in value.items())
        # Early converters wrote a string's bytes as a list of numbers.
        if kind == "bytes" and isinstance(value, list) and value and all(type(item) is int for item in value):
            return [value]
        return value if isinstance(value, list) else () if value is None else [value]

    def text(self, value: Any, kind: str) -> bytes | None:
        try:
            if isinstance(value, str):
                return value.encode() if kind == "string" else base64.b64decode(f"{value}==", b"-_")
            return bytes(value) if isinstance(value, list) else None
        except (ValueError, TypeError):
            return None
