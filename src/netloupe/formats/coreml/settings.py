"""Reading the settings of a layer or a classical model, by the field numbers and types in the catalogue."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from netloupe.catalog import Attribute, Operator
from netloupe.formats.coreml.catalog import AttributeExtra, OperatorExtra, WeightExtra, members
from netloupe.model.text import format_bytes
from netloupe.wire.floats import shortest_float32
from netloupe.wire.protobuf import Message

_MAX_COUNTED_NODES = 200_000
"""Most tree nodes that are counted. Counting the trees of a larger ensemble would delay the first picture."""


def descend(message: Message | None, path: Iterable[int]) -> Message | None:
    for number in path:
        message = message.message(number) if message else None
    return message


def read_settings(message: Message, operator: Operator) -> dict[str, Any]:
    """The settings that the file states. A field that the schema lacks is listed by its number, so it is not missed."""
    settings: dict[str, Any] = {}
    unknown = set(message.fields).difference(OperatorExtra.of(operator).others)
    for attribute in operator.attributes:
        within = AttributeExtra.of(attribute).within
        numbers = _numbers(attribute)
        unknown.difference_update(within[:1] or numbers)
        holder = descend(message, within)
        if holder and (stated := [number for number in numbers if number in holder]):
            value = _value(holder, stated[-1], attribute)
            if value or attribute.default is None:  # in protobuf, a zero means that the field is unset
                settings[attribute.name] = value
    if unknown:
        unknown.difference_update(number for weight in operator.weights for number in WeightExtra.of(weight).path[:1])
    return settings | {f"field {number}": "unknown" for number in sorted(unknown)}


def _numbers(attribute: Attribute) -> tuple[int, ...]:
    if attribute.type == "oneof":
        return tuple(map(int, attribute.enum))
    if attribute.id is None:
        return ()
    return (attribute.id, attribute.id + 1) if attribute.type == "labels" else (attribute.id,)


def _value(message: Message, number: int, attribute: Attribute) -> Any:
    if attribute.type == "labels":
        return read_labels(message, attribute.id or 0)
    if attribute.type.startswith("map<"):
        keys, values = (_READERS[name] for name in attribute.type[4:-1].split(", "))
        return {str(keys(entry, 1)): values(entry, 2) for entry in _items(message, number, 1)}
    return _READERS[attribute.type](message, number)


def read_labels(message: Message, number: int) -> list[str] | list[int]:
    """Class labels: a list of strings in the field `number`, or a list of integers in the next field."""
    if strings := message.message(number):
        return strings.strings(1)
    numbers = message.message(number + 1)
    return numbers.integers(1) if numbers else []


def read_parameters(message: Message, number: int) -> dict[str, Any]:
    """The named values of a custom layer or model."""
    types = {10: "float64", 20: "string", 30: "int64", 40: "int64", 50: "bool", 60: "bytes"}
    parameters = {}
    for entry in message.messages(number):
        value = entry.message(2)
        stated = [field for field in types if value and field in value]
        parameters[entry.string(1)] = _READERS[types[stated[-1]]](value, stated[-1]) if value and stated else None
    return dict(sorted(parameters.items()))


def _items(message: Message, number: int, repeated: int) -> Iterable[Message]:
    holder = message.message(number)
    return holder.messages(repeated) if holder else ()


def _floats(message: Message, number: int) -> list[float]:
    return list(map(shortest_float32, message.floats(number)))


def _borders(message: Message, number: int) -> list[int]:
    return [edge.integer(side) for edge in _items(message, number, 10) for side in (1, 2)]


def _activation(message: Message) -> str | dict[str, list[float]]:
    """A recurrent layer's activation: the function's name, with alpha and beta if it takes any."""
    number = max(message.fields, default=0)
    operator, settings = members("activation").get(number), message.message(number)
    if operator is None or settings is None:
        return f"function {number}"
    numbers = [_READERS["float32"](settings, attribute.id or 0) for attribute in operator.attributes]
    return {operator.name: numbers} if numbers else operator.name


def _trees(message: Message, number: int) -> int | None:
    if len(message.ranges(number)) > _MAX_COUNTED_NODES:
        return None
    return len({node.integer(1) for node in message.messages(number)})


_READERS: Mapping[str, Callable[[Message, int], Any]] = {
    "int64": Message.integer,
    "int64[]": Message.integers,
    "bool": lambda message, number: bool(message.integer(number)),
    "bool[]": lambda message, number: list(map(bool, message.integers(number))),
    "float32": lambda message, number: (0.0, *_floats(message, number))[-1],
    "float32[]": _floats,
    "float64": lambda message, number: (0.0, *message.doubles(number))[-1],
    "float64[]": Message.doubles,
    "string": Message.string,
    "string[]": Message.strings,
    "bytes": lambda message, number: format_bytes(sum(end - start for start, end in message.ranges(number))),
    "count": lambda message, number: len(message.ranges(number)),
    "oneof": lambda message, number: number,
    "borders": _borders,
    "activation[]": lambda message, number: list(map(_activation, message.messages(number))),
    "columns": lambda message, number: [[each.string(1), each.integer(2)] for each in message.messages(number)],
    "parameters": read_parameters,
    "trees": _trees,
}
