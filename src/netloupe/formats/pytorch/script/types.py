"""The built-in functions that take a type as an argument."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from netloupe import budget
from netloupe.dialects.aten.signatures import Computed, NumberType
from netloupe.formats.pytorch.script import numbers, syntax
from netloupe.formats.pytorch.script.frame import Frame
from netloupe.formats.pytorch.script.syntax import Expression, type_arguments, type_name
from netloupe.formats.pytorch.script.values import (
    UNINITIALIZED,
    Boxed,
    Inputs,
    Instance,
    Member,
    NotFollowedError,
    Parts,
    Sizes,
    Steps,
    Unknown,
    number_type,
)
from netloupe.model import Value

TAKE_TYPES = frozenset(("annotate", "unchecked_cast", "uninitialized", "isinstance"))
NUMBER_TYPES: dict[str, NumberType] = {"int": "int", "float": "float", "bool": "bool", "number": "float"}


def call_with_type(name: str, arguments: Sequence[Expression], frame: Frame) -> Any:
    match name, arguments:
        case "uninitialized", _:
            return UNINITIALIZED
        case "unchecked_cast", [_, value]:
            return frame.evaluate(value)
        case "annotate", [type, value]:
            return _annotated(frame, type, frame.evaluate(value))
        case "isinstance", [operand, type]:
            value = frame.evaluate(operand)
            return value if isinstance(value, Unknown) else _is_of(value, type)
    raise NotFollowedError(f"it calls {name} with the wrong number of arguments")


def _annotated(frame: Frame, type: Expression, value: Any) -> Any:
    """Follow `annotate`, which is also how PyTorch prints the use of a tensor as a number."""
    name = type_name(type)
    if name in NUMBER_TYPES and isinstance(value, Value | Boxed):
        return numbers.convert(frame.tracer, value, name)
    if isinstance(value, Parts) and value.op == "tolist":
        value.setting = next(map(type_name, type_arguments(type)), "")
    return value


def _is_of(value: Any, type: Expression) -> bool:
    budget.spend(budget.RECORD)
    name, arguments = type_name(type), type_arguments(type)
    if isinstance(type, syntax.Display):
        return any(_is_of(value, each) for each in type.items)
    if name in ("Optional", "Union"):
        return (name == "Optional" and value is None) or any(_is_of(value, each) for each in arguments)
    if name in ("Tuple", "tuple"):
        if not isinstance(value, tuple) or name == "tuple":
            return isinstance(value, tuple)
        return len(value) == len(arguments) and all(map(_is_of, value, arguments))
    if name in ("List", "list", "Dict", "dict"):
        is_list, items = _contents(value)
        if is_list is not (name.lower() == "list"):
            return False
        if arguments and not items:
            raise NotFollowedError("it asks for the type of a container's items, of which none is known")
        return not arguments or _is_of(items[0], arguments[-1])
    own = _own_type(value)
    return name in (own, "Any") or (name == "number" and own in ("int", "float"))


def _contents(value: Any) -> tuple[bool | None, list[Any]]:
    """True for a list, False for a dict, and otherwise `None`; and a sample of the items, to show their type."""
    if isinstance(value, Inputs):
        return value.is_list, list(value.items.values())[:1] or ([value.item(0)] if value.is_list else [])
    if isinstance(value, list | dict):
        return isinstance(value, list), [
            next(iter(value.values() if isinstance(value, dict) else value))
        ] if value else []
    if isinstance(value, Parts):
        return True, [] if value.op == "tolist" else [value.tensor]
    return (True, [0]) if isinstance(value, Sizes) or number_type(value) == "ints" else (None, [])


def _own_type(value: Any) -> str:
    if isinstance(value, Instance | Member):
        return value.name if isinstance(value, Instance) else value.type
    if isinstance(value, Value | Boxed | Steps):
        return "Tensor"
    return "int" if isinstance(value, Computed) and value.type == "dtype" else number_type(value)
