"""Reading a layer's attributes by type, and keeping track of which were read."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any, Literal, TypeVar

from netloupe.catalog.schema import ShownAttribute
from netloupe.model import Details, Node
from netloupe.model.text import format_value
from netloupe.ops.errors import ShapeError

T = TypeVar("T")
AttributeType = Literal["integer", "real", "flag", "text"]
Repair = Callable[[str, object, AttributeType], object]
"""Given an attribute's name and a value that is not of the wanted type, returns one that is, or raises."""

_WORDS = {"integer": "a whole number", "real": "a number", "flag": "true or false", "text": "a word"}
_LARGEST = 2**64


def refuse(name: str, value: object, wanted: AttributeType) -> object:
    """The default `Repair`. It is a warning, since a runtime may read the value in a way that we don't know."""
    shown = f"[{format_value(value)}]" if isinstance(value, list | tuple) else format_value(value)
    details: Details = {"attribute": name, "value": f"{shown:.60}"}
    message = f"its {name} is {shown:.60}, but should be {_WORDS[wanted]}"
    raise ShapeError(message, "invalid-attribute", "warning", details=details)


def _is_of_type(value: object, wanted: AttributeType) -> bool:
    if isinstance(value, int):
        return wanted != "text" and -_LARGEST < value < _LARGEST
    if isinstance(value, float):
        return wanted == "real" and value == value  # not NaN
    return wanted == "text" and isinstance(value, str)


class Attributes:
    """Each reader takes the file's value, else the catalogue's default, else its own `default`.

    Without any of them it raises. So does a value of the wrong type: a lowering never sees one.
    """

    def __init__(self, node: Node, repair: Repair) -> None:
        self._node = node
        self._repair = repair
        self._read: set[str] = set()
        self.inexact_reason = ""

    def states(self, name: str) -> bool:
        """Whether the file gives this attribute. Asking does not count as reading it."""
        return self._node.attributes.get(name) is not None

    def defines(self, name: str) -> bool:
        """Whether the operator has such an attribute."""
        attribute = self._node.operator.attribute_by_name.get(name) if self._node.operator else None
        return attribute is not None and not isinstance(attribute, ShownAttribute)

    @property
    def stated_names(self) -> list[str]:
        return list(self._node.attributes)

    def ignore(self, *names: str) -> None:
        """Declare that these attributes do not change the result, as a learning rate doesn't."""
        self._read.update(names)

    def raw(self, name: str) -> Any:
        """Unchecked, for nested settings; `None` if there is no value."""
        self._read.add(name)
        return self._node.get(name)

    def _typed(self, name: str, value: object, wanted: AttributeType) -> Any:
        if _is_of_type(value, wanted):
            return value
        repaired = self._repair(name, value, wanted)
        return repaired if _is_of_type(repaired, wanted) else refuse(name, value, wanted)

    def _single(self, name: str, default: object, wanted: AttributeType) -> Any:
        value = self.raw(name)
        if value is not None:
            return self._typed(name, value, wanted)
        if default is None:
            raise ShapeError(f"needs the attribute {name}", "invalid-attribute", details={"attribute": name})
        return default

    def _several(self, name: str, wanted: AttributeType) -> list[Any]:
        value = self.raw(name)
        items = () if value is None else value if isinstance(value, list | tuple) else (value,)
        return [self._typed(name, item, wanted) for item in items]

    def integer(self, name: str, default: int | None = None) -> int:
        return int(self._single(name, default, "integer"))

    def count(self, name: str, default: int | None = None) -> int:
        """An integer that must be at least 1."""
        if (count := self.integer(name, default)) < 1:
            details: Details = {"attribute": name, "value": count, "minimum": 1}
            raise ShapeError(f"its {name} must be at least 1, not {count}", "invalid-attribute", details=details)
        return count

    def real(self, name: str, default: float | None = None) -> float:
        return float(self._single(name, default, "real"))

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self._single(name, default, "flag"))

    def text(self, name: str, default: str | None = None) -> str:
        """A string, or the name of an enum's value."""
        self._read.add(name)
        label = self._node.label(name)
        return label if isinstance(label, str) else str(self._single(name, default, "text"))

    def optional_integer(self, name: str) -> int | None:
        return None if self.raw(name) is None else self.integer(name)

    def optional_real(self, name: str) -> float | None:
        return None if self.raw(name) is None else self.real(name)

    def integers(self, name: str) -> tuple[int, ...]:
        """Empty if there is no value. A single number is a list of one."""
        return tuple(map(int, self._several(name, "integer")))

    def reals(self, name: str) -> tuple[float, ...]:
        return tuple(map(float, self._several(name, "real")))

    def texts(self, name: str) -> tuple[str, ...]:
        return tuple(self._several(name, "text"))

    def choice(self, name: str, options: Mapping[Any, T], otherwise: T | None = None) -> T:
        """The option for the attribute's value, or for the name of its enum value.

        For any other value it raises; or, where the shapes don't depend on it, gives `otherwise` and makes the
        layer inexact.
        """
        value = self.raw(name)
        for key in (self._node.label(name), value):
            if isinstance(key, str | int | None) and key in options:
                return options[key]
        cause = f"its {name} is {format_value(self._node.label(name)):.60}, which is not known"
        if otherwise is None:
            details: Details = {"attribute": name, "value": f"{format_value(self._node.label(name)):.60}"}
            raise ShapeError(cause, "invalid-attribute", "warning", details=details)
        self.inexact_reason = self.inexact_reason or cause
        return otherwise

    def unread_attribute(self, ignored: Container[str]) -> str | None:
        """The first that the file states and nobody has read, unless it just repeats its default or other facts."""
        node = self._node
        known = node.operator.attribute_by_name if node.operator else {}
        for name, value in node.attributes.items():
            if name not in self._read and name not in ignored and value is not None:
                is_harmless = name in known and (known[name].derived or value == node.default(name))
                if not is_harmless:
                    return name
        return None
