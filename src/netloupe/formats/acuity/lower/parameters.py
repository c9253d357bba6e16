"""Reading a layer's loosely typed parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from netloupe import limits
from netloupe.formats.acuity.loose import as_flag, as_integer, as_integers, as_list, as_number
from netloupe.model.text import format_value
from netloupe.ops import Builder, Layer, ShapeError, UnknownShapeError
from netloupe.ops.attributes import AttributeType

T = TypeVar("T")
_CONVERSIONS: dict[AttributeType, Callable[[Any], object]] = {
    "integer": as_integer,
    "real": as_number,
    "flag": as_flag,
    "text": str,
}


def _converted(name: str, value: object, convert: Callable[[Any], T]) -> T:
    try:
        return convert(value)
    except (OverflowError, TypeError, ValueError):
        raise ShapeError(f"its {name} can't be {format_value(value):.60}", "invalid-attribute") from None


def repair(name: str, value: object, wanted: AttributeType) -> object:
    return _converted(name, value, _CONVERSIONS[wanted])


def word(layer: Layer, name: str) -> str:
    return layer.text(name, "").lower()


def count(layer: Layer, name: str) -> int:
    """A count, such as of channels. If the file says null it is unknown, since the default would be a poor guess."""
    if name in layer.stated_names and not layer.states(name):
        raise UnknownShapeError(f"its {name} is null")
    return layer.count(name)


def integers(layer: Layer, name: str) -> tuple[int, ...]:
    """Unlike `Layer.integers`, it also takes a list that is written as one string."""
    return tuple(_converted(name, layer.raw(name), as_integers))


def numbers(layer: Layer, name: str) -> list[float]:
    return _converted(name, layer.raw(name), lambda value: [float(item) for item in as_list(value) if item != ""])


def pairs(layer: Layer, name: str) -> list[tuple[int, int]] | None:
    """Amounts before and after, for some axes; `None` if they don't come in twos."""
    items = _converted(name, layer.raw(name), lambda value: list(map(as_integers, as_list(value))))
    return [(item[0], item[1]) for item in items] if all(len(item) == 2 for item in items) else None


def by_axis(layer: Layer, graph: Builder, name: str, index: int = 1) -> tuple[int, ...]:
    """A list with an item for each axis. Some layers take it from the input `index` instead, or from both."""
    stated, operand = integers(layer, name), layer.optional_input(index)
    limits.RANK.check(len(stated), f"its {name}")
    if operand is None:
        return stated
    given = graph.integers(operand)
    if stated and given != stated:
        graph.inexact(f"its {name} and its input {index + 1} may disagree")
    if not stated and given is None:
        raise UnknownShapeError(f"its {name} comes from an input")
    return stated or given or ()
