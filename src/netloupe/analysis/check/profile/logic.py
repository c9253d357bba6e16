"""The values in a profile's conditions, with three-valued arithmetic and logic that propagate "unknown"."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True)
class Unknown:
    """Stands for a value, or one item of a list, that can't be worked out."""

    reason: str
    is_missing: bool = False
    """Whether the layer certainly has no such setting, as a ReLU has no kernel."""
    awaits_conversion: bool = False
    """Whether the value is only decided when the model is converted to the target's format."""


Truth = bool | Unknown


class Type(NamedTuple):
    kind: Literal["number", "word", "flag", "any"]
    is_list: bool = False
    words: Collection[str] = ()
    """The possible values of a word; empty if any is possible."""


NUMBER, NUMBERS, FLAG, ANY = Type("number"), Type("number", True), Type("flag"), Type("any", True)


def every(truths: Iterable[Truth]) -> Truth:
    """Three-valued "and": one false item makes the result false, even if others are unknown."""
    result: Truth = True
    for truth in truths:
        if truth is False:
            return False
        if result is True:
            result = truth
    return result


def negation(truth: Truth) -> Truth:
    return truth if isinstance(truth, Unknown) else not truth


def some(truths: Iterable[Truth]) -> Truth:
    return negation(every(map(negation, truths)))


def truth_of(value: Any) -> Truth:
    """A value as true, false or unknown. A list is true if all of its items are."""
    return every(map(truth_of, value)) if isinstance(value, tuple) else value if _is_unknown(value) else bool(value)


def itemwise(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Applies a binary function item by item. A single value is broadcast against a list."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        if len(left) != len(right):
            return Unknown(f"a list of {len(left)} can't be paired with a list of {len(right)}")
        return tuple(itemwise(function, a, b) for a, b in zip(left, right, strict=True))
    if unknown := next(filter(_is_unknown, (left, right)), None):
        return unknown
    if isinstance(left, tuple):
        return tuple(itemwise(function, item, right) for item in left)
    if isinstance(right, tuple):
        return tuple(itemwise(function, left, item) for item in right)
    try:
        if isinstance(left, str) == isinstance(right, str):
            return function(left, right)
    except (ArithmeticError, TypeError):
        pass
    return Unknown(f"{left!r:.40} and {right!r:.40} can't be combined in that way")


def equality(left: Any, right: Any) -> Any:
    if isinstance(left, tuple) and isinstance(right, tuple) and len(left) != len(right):
        return False
    return itemwise(lambda a, b: a == b, left, right)


def membership(value: Any, choices: Any) -> Any:
    """The `in` operator. It tests each item of a list, unless the choices are lists themselves."""
    if unknown := next(filter(_is_unknown, (value, choices)), None):
        return unknown
    choices = choices if isinstance(choices, tuple) else (choices,)
    if isinstance(value, tuple) and not any(isinstance(choice, tuple) for choice in choices):
        return tuple(membership(item, choices) for item in value)
    return value in choices or some(truth_of(equality(value, choice)) for choice in choices)


def _is_unknown(value: Any) -> bool:
    return isinstance(value, Unknown)


def _of_numbers(function: Callable[[tuple[Any, ...]], Any]) -> Callable[[tuple[Any, ...]], Any]:
    def apply(items: tuple[Any, ...]) -> Any:
        try:
            return next(filter(_is_unknown, items), None) or function(items)
        except (ArithmeticError, TypeError, ValueError):
            return Unknown("a function is given an empty list, or one that holds no numbers")

    return apply


FUNCTIONS: Mapping[str, tuple[Callable[[tuple[Any, ...]], Any], Type]] = {
    "any": (lambda items: some(map(truth_of, items)), FLAG),
    "len": (len, NUMBER),
    "max": (_of_numbers(max), NUMBER),
    "min": (_of_numbers(min), NUMBER),
    "prod": (_of_numbers(math.prod), NUMBER),
    "sum": (_of_numbers(sum), NUMBER),
    "sorted": (_of_numbers(lambda items: tuple(sorted(items))), NUMBERS),
}
"""The functions that conditions can call, each with the type of its result. All take one list."""
