"""The messages of an ONNX file as they are, for copying it. Large weights stay in their files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.onnx.external import ExternalFiles
from netloupe.model import Finding
from netloupe.storage import Source
from netloupe.wire.protobuf import BYTES, VARINT, Message

GRAPH, INITIALIZER, RAW_DATA = 7, 5, 9
"""The numbers of these fields in a ModelProto, a GraphProto and a TensorProto."""


class Initializer(NamedTuple):
    message: bytes
    """The TensorProto without `raw_data`."""
    raw_data: Source | None


class Original:
    def __init__(self, context: Context) -> None:
        self._model = Message(context.source)
        self._findings: list[Finding] = []
        self._external = ExternalFiles(context, self._findings)

    def model(self) -> bytes:
        """The ModelProto without its graph."""
        return _without(self._model, GRAPH)

    def graph(self) -> bytes:
        """The main GraphProto without its initializers."""
        return _without(self._graph(), INITIALIZER)

    def initializers(self) -> Iterator[Initializer]:
        for message in self._graph().messages(INITIALIZER):
            yield Initializer(_without(message, RAW_DATA), message.slice(RAW_DATA))

    def external_data(self, tensor: str, entries: Mapping[str, str], needed: int) -> Source:
        """The bytes of a tensor that is stored in another file. `entries` are its location, offset and length."""
        source = self._external.locate(tensor, entries, needed)
        if source is None:
            raise ModelError(self._findings[-1].message)
        return source

    def _graph(self) -> Message:
        graph = self._model.message(GRAPH)
        assert graph is not None  # or the model would not have opened
        return graph


def field_header(number: int, length: int) -> bytes:
    """The tag and length that precede a field of `length` bytes."""
    return _varint(number << 3 | BYTES) + _varint(length)


def _without(message: Message, left_out: int) -> bytes:
    parts = []
    for number, fields in message.fields.items():
        for kind, first, end in fields if number != left_out else ():
            parts.append(field_header(number, end - first) if kind == BYTES else _varint(number << 3 | kind))
            parts.append(_varint(first) if kind == VARINT else message.read(first, end))
    return b"".join(parts)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])
