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
"""Takes an attribute's name, a value of the wrong type and the expected type. Returns a usable value, or raises."""

_WORDS = {"integer": "a whole number", "real": "a number", "flag": "true or false", "text": "a word"}
_LARGEST = 2**64


def refuse(name: str, value: object, wanted: AttributeType) -> object:
    """The default `Repair`, which raises. The finding is only a warning, since the runtime may accept the value."""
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
    """Typed access to a layer's attributes, which records the attributes that were read.

    Each getter returns the file's value, else the catalogue's default, else its own `default`. It raises ShapeError if
    there is none, or if the value has the wrong type, so a lowering never sees a wrong type.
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
        """Whether the operator's catalogue entry has this attribute."""
        attribute = self._node.operator.attribute_by_name.get(name) if self._node.operator else None
        return attribute is not None and not isinstance(attribute, ShownAttribute)

    @property
    def stated_names(self) -> list[str]:
        return list(self._node.attributes)

    def ignore(self, *names: str) -> None:
        """Mark these attributes as having no effect on the result, like a learning rate."""
        self._read.update(names)

    def raw(self, name: str) -> Any:
        """The attribute's value without a type check, for nested settings; `None` if it has no value."""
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
        """The attribute as a tuple of integers: empty if it has no value, and of length one for a single number."""
        return tuple(map(int, self._several(name, "integer")))

    def reals(self, name: str) -> tuple[float, ...]:
        return tuple(map(float, self._several(name, "real")))

    def texts(self, name: str) -> tuple[str, ...]:
        return tuple(self._several(name, "text"))

    def choice(self, name: str, options: Mapping[Any, T], otherwise: T | None = None) -> T:
        """Look up the attribute in `options`, by its value or by the name of its enum value.

        An unknown value raises ShapeError, unless `otherwise` is given: that is then returned, and the layer becomes
        inexact. Give `otherwise` only if the shapes do not depend on the choice.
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
        """The first attribute in the file that the lowering has not read, apart from defaults and derived ones."""
        node = self._node
        known = node.operator.attribute_by_name if node.operator else {}
        for name, value in node.attributes.items():
            if name not in self._read and name not in ignored and value is not None:
                is_harmless = name in known and (known[name].derived or value == node.default(name))
                if not is_harmless:
                    return name
        return None
