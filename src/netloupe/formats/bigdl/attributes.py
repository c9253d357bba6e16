"""A module's attributes as plain values. The field that is present tells the kind; the stated type may be wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from netloupe.formats.bigdl.enums import enum_name
from netloupe.wire.floats import shortest_float32
from netloupe.wire.protobuf import Message

_TENSOR, _MODULE, _NAMED_LIST, _ARRAY = 10, 13, 14, 15
_VALUE_KINDS = {
    3: "int", 4: "int", 5: "float", 6: "double", 7: "string", 8: "bool", 9: "regularizer", 11: "VarFormat",
    12: "init", 14: "list", 16: "DataFormat", 17: "custom", 18: "shape",
}  # fmt: skip
_ARRAY_KINDS = {number: kind for number, kind in _VALUE_KINDS.items() if number < 15} | {
    15: "DataFormat",
    16: "custom",
    17: "shape",
}


def entries(message: Message, number: int) -> Iterator[tuple[str, Message]]:
    """The entries of a map of attributes."""
    for entry in message.messages(number):
        if value := entry.message(2):
            yield entry.string(1), value


def named_entries(value: Message | None) -> Iterator[tuple[str, Message]]:
    named_list = value.message(_NAMED_LIST) if value else None
    return entries(named_list, 2) if named_list else iter(())


def tensors_in(value: Message) -> list[Message]:
    return list((value.message(_ARRAY) or value).messages(_TENSOR))


def modules_in(value: Message) -> list[Message]:
    return list((value.message(_ARRAY) or value).messages(_MODULE))


def plain(value: Message) -> Any:
    """An attribute's value as plain Python; `None` for null, and for tensors and modules."""
    if array := value.message(_ARRAY):
        items = [
            item for number, kind in _ARRAY_KINDS.items() if number in array for item in _read(array, number, kind)
        ]
        return items if items or array.integer(1) == 0 else None
    for number in value.fields:
        if number in _VALUE_KINDS:
            return next(reversed(_read(value, number, _VALUE_KINDS[number])), None)
    return None


def plain_shape(shape: Message) -> list[Any] | None:
    """The dimensions, or for a table the list of its shapes."""
    return shape.integers(3) or [plain_shape(inner) for inner in shape.messages(4)] or None


def _read(message: Message, number: int, kind: str) -> list[Any]:
    if kind == "int":
        return message.integers(number)
    if kind == "float":
        return [shortest_float32(value) for value in message.floats(number)]
    if kind == "double":
        return message.doubles(number)
    if kind == "string":
        return message.strings(number)
    if kind == "bool":
        return [bool(value) for value in message.integers(number)]
    if kind in ("VarFormat", "DataFormat"):
        return [enum_name(kind, value) for value in message.integers(number)]
    return [_compound(inner, kind) for inner in message.messages(number)]


def _compound(message: Message, kind: str) -> Any:
    if kind == "shape":
        return plain_shape(message)
    if kind == "regularizer":
        return dict(zip(("l1", "l2"), message.doubles(2), strict=False))
    if kind == "init":
        name, data = enum_name("InitMethodType", message.integer(1)), message.doubles(2)
        return {"type": name, "data": data} if data else name
    if kind == "list":
        return {name: plain(value) for name, value in entries(message, 2)}
    return f"custom value {message.string(1)}".strip()
