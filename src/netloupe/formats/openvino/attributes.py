"""A layer's attributes, which the file has as text, in the types that the catalogue gives them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Operator
from netloupe.errors import ModelError
from netloupe.model import Shape

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_MAX_NUMBER_LENGTH = 64


def _integer(text: str) -> int:
    """Parse an integer. Converters have written integers as 1.0, and the runtime reads up to the point."""
    if len(text) > _MAX_NUMBER_LENGTH:
        raise ValueError
    whole, _, fraction = text.partition(".")
    return int(text if fraction.strip("0") else whole)


def _guessed(text: str) -> object:
    """Guess the type of an attribute that the catalogue does not have."""
    for read in (int, float):
        try:
            return read(text) if len(text) <= _MAX_NUMBER_LENGTH and text[-1:].isdigit() else text
        except ValueError:
            continue
    return text


_READERS: Mapping[str, Callable[[str], object]] = {
    "int64": _integer,
    "float32": float,
    "bool": lambda text: _FLAGS[text.lower()],
    "enum": str.lower,
    "string": str,
}


def _typed(text: str, type_name: str) -> object:
    """Parse an attribute as the given type. What can't be parsed stays text, for the layer's lowering to report."""
    read, text = _READERS.get(type_name.removesuffix("[]"), _guessed), text.strip()
    try:
        if not type_name.endswith("[]"):
            return read(text)
        budget.spend(text.count(","))
        return [read(item.strip()) for item in text.removesuffix(",").split(",")] if text else []
    except (ValueError, KeyError):
        return text


def read_attributes(data: Mapping[str, str], operator: Operator | None, version: str) -> dict[str, Any]:
    """Parse a layer's attributes. `version` names the layer's opset, which decides what some operators mean."""
    known = operator.attribute_by_name if operator else {}
    attributes = {name: _typed(text, known[name].type if name in known else "") for name, text in data.items()}
    if version:
        number = re.fullmatch(r"opset([0-9]{1,4})", version)
        attributes["opset"] = int(number[1]) if number else version
    return attributes


def read_shape(text: str, place: str) -> Shape | None:
    """Parse a shape. A free size is `?`, -1 or a range such as 32..128, and `...` leaves the rank open."""
    text = text.strip().strip("[]").strip()
    if text in ("", "..."):
        return None if text else ()
    limits.RANK.check(text.count(",") + 1, place)
    shape: list[int | None] = []
    for part in map(str.strip, text.removesuffix(",").split(",")):
        if not re.fullmatch(r"\?|-1|[0-9]{1,19}|[0-9]*\.\.(?:[0-9]*|\?|-1)", part):
            raise ModelError(f"{place}: its shape {text[:60]!r} is no list of sizes")
        low, is_range, high = part.partition("..")
        shape.append(int(low) if low.isdigit() and len(low) < 20 and (not is_range or low == high) else None)
        limits.DIMENSION.check(shape[-1] or 0, place)
    return tuple(shape)
