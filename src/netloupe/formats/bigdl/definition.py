"""Definition files: the model's message as text, without values. It is encoded to binary, to share one reader."""

from __future__ import annotations

import struct

from netloupe.errors import ModelError
from netloupe.formats.bigdl.enums import ENUMS
from netloupe.storage import BytesSource, Source, read_text
from netloupe.wire import protobuf_text
from netloupe.wire.protobuf import BYTES, FIXED32, FIXED64, VARINT
from netloupe.wire.protobuf_text import TextMessage

# The fields that the reader uses, as "NUMBER NAME TYPE".
_MESSAGES = {
    "Module": "1 name string, 2 subModules Module, 3 weight Tensor, 4 bias Tensor, 5 preModules string, "
    "7 moduleType string, 8 attr Entry, 9 version string, 10 train bool, 11 namePostfix string, 12 id int, "
    "13 inputShape Shape, 14 outputShape Shape, 15 hasParameters bool, 16 parameters Tensor",
    "Entry": "1 key string, 2 value Value",
    "Value": "2 subType string, 3 int32Value int, 4 int64Value int, 5 floatValue float, 6 doubleValue double, "
    "7 stringValue string, 8 boolValue bool, 9 regularizerValue Regularizer, 10 tensorValue Tensor, "
    "11 variableFormatValue VarFormat, 12 initMethodValue InitMethod, 13 bigDLModuleValue Module, "
    "14 nameAttrListValue NamedList, 15 arrayValue Array, 16 dataFormatValue DataFormat, 18 shape Shape",
    "Array": "1 size int, 3 i32 int, 4 i64 int, 5 flt float, 6 dbl double, 7 str string, 8 boolean bool, "
    "10 tensor Tensor, 13 bigDLModule Module, 17 shape Shape",
    "NamedList": "1 name string, 2 attr Entry",
    "Tensor": "1 datatype DataType, 2 size int, 3 stride int, 4 offset int, 7 isScalar bool, 8 storage Storage, "
    "9 id int, 10 tensorType TensorType",
    "Storage": "1 datatype DataType, 9 id int",
    "Shape": "2 ssize int, 3 shapeValue int, 4 shape Shape",
    "Regularizer": "1 regularizerType RegularizerType, 2 regularData double",
    "InitMethod": "1 methodType InitMethodType, 2 data double",
}


def encode_definition(source: Source) -> Source:
    text = read_text(source)
    return BytesSource(
        source.name, _Encoder(source.name, text).message(protobuf_text.parse(text, source.name).message, "Module")
    )


class _Encoder:
    def __init__(self, file_name: str, text: str) -> None:
        self.file_name = file_name
        self.text = text
        self.fields = {
            message: {name: (int(number), type_name) for number, name, type_name in map(str.split, fields.split(","))}
            for message, fields in _MESSAGES.items()
        }

    def message(self, message: TextMessage, message_type: str) -> bytes:
        known = self.fields[message_type]
        data = bytearray()
        for name in filter(known.__contains__, message):
            number, type_name = known[name]
            for value in message[name]:
                try:
                    wire_type, payload = self.value(value, type_name)
                except (ValueError, OverflowError):
                    line = self.text.count("\n", 0, message.offset) + 1
                    raise ModelError(f"{self.file_name}: line {line}: the block's {name} is no {type_name}") from None
                data += _varint(number << 3 | wire_type) + (_varint(len(payload)) if wire_type == BYTES else b"")
                data += payload
        return bytes(data)

    def value(self, value: str | TextMessage, type_name: str) -> tuple[int, bytes]:
        if isinstance(value, TextMessage) != (type_name in self.fields):
            raise ValueError(type_name)
        if isinstance(value, TextMessage):
            return BYTES, self.message(value, type_name)
        if type_name == "string":
            return BYTES, value.encode(errors="replace")
        if type_name == "float":
            return FIXED32, struct.pack("<f", float(value))
        if type_name == "double":
            return FIXED64, struct.pack("<d", float(value))
        names = ("false", "true") if type_name == "bool" else ENUMS.get(type_name, ())
        return VARINT, _varint((names.index(value) if value in names else int(value)) % 2**64)


def _varint(value: int) -> bytes:
    data = bytearray()
    while value > 127:
        data.append(value & 127 | 128)
        value >>= 7
    return bytes(data) + bytes([value])
