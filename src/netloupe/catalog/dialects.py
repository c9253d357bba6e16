"""Parses other tools' operator lists, which are flat or have each entry's details under `schema`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, get_args

import msgspec
from msgspec import Struct

from netloupe.catalog.catalog import invalid
from netloupe.catalog.schema import Attribute, Category, Operator, Port, Role, Weight

_CATEGORIES: dict[str, Category] = {category.lower(): category for category in get_args(Category)}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("weight", "weights", "filter", "kernel", "w"), "weight"),
    **dict.fromkeys(("bias", "beta"), "bias"),
    **dict.fromkeys(("scale", "gamma"), "scale"),
    "slope": "slope",
    "mean": "mean",
    "variance": "variance",
}
# A Java class name, or a name with a version suffix. Models use the name without the package or the suffix.
_QUALIFIED = re.compile(r"(?:(?:com|org|net|io)\.(?:\w+\.)+)?(\w+)(?::v\d+)?")


class _Port(Struct):
    name: str = ""
    option: str = ""
    optional: bool = False
    is_list: bool = msgspec.field(name="list", default=False)


class _Attribute(Struct):
    name: str
    id: int | None = None
    type: str | None = None
    default: Any = None
    visible: bool = True
    description: str | None = None


class _Details(Struct, kw_only=True):
    operator: int | None = None
    identifier: int | None = None
    category: str | None = None
    description: str | None = None
    inputs: tuple[_Port, ...] = ()
    outputs: tuple[_Port, ...] = ()
    constants: tuple[_Port, ...] = ()
    attributes: tuple[_Attribute, ...] = ()


class _Entry(_Details, kw_only=True):
    name: str
    schema: _Details | None = None


def parse_dialect(text: str, name: str, numbered: bool = False) -> list[Operator]:
    """All entries, even those that repeat a name. With `numbered`, an attribute's id defaults to its position."""
    try:
        entries = msgspec.json.decode(text, type=list[_Entry], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise invalid(error, text, name) from None
    return [_operator(entry.name, entry.schema or entry, numbered) for entry in entries]


def _operator(name: str, details: _Details, numbered: bool) -> Operator:
    short = match[1] if (match := _QUALIFIED.fullmatch(name)) else name
    attributes = {
        given.name: Attribute(
            given.name,
            id=(position if given.id is None else given.id) if numbered else None,
            type=given.type or "",
            default=given.default,
            hidden=not given.visible,
            summary=given.description or "",
        )
        for position, given in enumerate(details.attributes)
    }
    return Operator(
        name,
        category=_CATEGORIES.get((details.category or "").lower(), "Custom"),
        summary=(details.description or "").strip().partition("\n")[0],
        id=(details.identifier if details.operator is None else details.operator) if numbered else None,
        aliases=() if short == name else (short,),
        inputs=tuple(map(_port, details.inputs)),
        outputs=tuple(map(_port, details.outputs)),
        # ncnn's weights can be located only by their sizes, which these lists do not give.
        weights=() if numbered else tuple(_weights(details)),
        attributes=tuple(attributes.values()),
    )


def _port(port: _Port) -> Port:
    return Port(port.name, port.optional or port.option == "optional", port.is_list or port.option == "variadic")


def _weights(details: _Details) -> Iterator[Weight]:
    """An entry's weights. Acuity's list has them under `constants`, and the other lists among the inputs."""
    for port in details.constants or [port for port in details.inputs[1:] if port.name.lower() in _ROLES]:
        yield Weight(port.name, _ROLES.get(port.name.lower(), "weight"), optional=True)
