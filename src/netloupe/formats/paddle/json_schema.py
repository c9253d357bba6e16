"""The form of the JSON program, with a word for each of its short keys."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field


class Tagged(Struct):
    """A type or an attribute's value."""

    tag: str = field(name="#", default="")
    data: Any = field(name="D", default=None)
    special: str = field(name="VD", default="")


class Attribute(Struct):
    name: str = field(name="N")
    value: Tagged = field(name="AT")


class Value(Struct):
    number: int = field(name="%")
    type: Tagged | None = field(name="TT", default=None)


class Argument(Struct):
    number: int = field(name="#")
    type: Tagged | None = field(name="TT", default=None)


class Op(Struct):
    type: str = field(name="#")
    attributes: list[Attribute | int | str] = field(name="A", default=[])
    operands: list[Value] = field(name="I", default=[])
    results: list[Value] | Value = field(name="O", default=[])
    result_attributes: list[Attribute | int] = field(name="OA", default=[])
    regions: list[Region] = []


class Block(Struct):
    ops: list[Op]
    args: list[Argument] = []


class Region(Struct):
    blocks: list[Block]


class Module(Struct):
    regions: list[Region]


class Header(Struct):
    version: int = 0


class Document(Struct):
    base_code: Header
    program: Module
