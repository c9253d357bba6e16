"""Acuity's loose types: a number may be a string, and a list a string or a bare number."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any


def as_number(value: Any) -> float:
    """A value as a number. Like the functions below, it raises ValueError or TypeError for an invalid value."""
    return value if type(value) in (int, float) else float(value)


def as_integer(value: Any) -> int:
    number = as_number(value)
    if not abs(number) <= 2**63 or number != int(number):
        raise ValueError(f"{value} is no whole number")
    return int(number)


def as_flag(value: Any) -> bool:
    words = {"true": True, "false": False}
    return words[value.lower()] if isinstance(value, str) and value.lower() in words else bool(as_integer(value))


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return value.strip("[]()").replace(",", " ").split()
    return value if isinstance(value, list) else [] if value is None else [value]


def as_integers(value: Any) -> list[int]:
    return [as_integer(item) for item in as_list(value)]


def as_mapping(value: Any) -> Mapping[str, Any]:
    """The value if it is a dictionary, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


_BY_TYPE: Mapping[str, Callable[[Any], Any]] = {
    "int": as_integer,
    "float": as_number,
    "bool": as_flag,
    "int[]": as_integers,
    "float[]": lambda value: [as_number(item) for item in as_list(value)],
}


def tidied(value: Any, type: str) -> Any:
    """Convert a string to the catalogue's type, so that "0 2 3 1" and [0, 2, 3, 1] look and compare the same."""
    if not isinstance(value, str) or type not in _BY_TYPE:
        return value
    try:
        result = _BY_TYPE[type](value)
    except ValueError:
        return value
    return result if all(map(math.isfinite, as_list(result))) else value
