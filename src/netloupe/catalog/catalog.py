"""Loading a catalogue, and looking operators up in it."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from netloupe.catalog.extras import NO_EXTRAS, ExtraTypes, with_typed_extras
from netloupe.catalog.schema import Attribute, CatalogFile, Operator
from netloupe.errors import ModelError


class Catalog:
    """Operators by name, alias or number. If two have the same name, the later one is used."""

    def __init__(
        self,
        operators: Iterable[Operator] = (),
        format: str = "",
        ignore_case: bool = False,
        extras: ExtraTypes = NO_EXTRAS,
        borrowers: Iterable[str] = (),
        glossaries: Iterable[Path] = (),
    ) -> None:
        self.format = format
        self.ignore_case = ignore_case
        self.extras = extras
        """The types that the `extra` fields are parsed as, in built-in entries and in the user's."""
        self.borrowers = frozenset(borrowers)
        """Entries that the user added or gave another rule or kind. Their rule gives shapes, not what they compute."""
        self.glossaries = tuple(glossaries)
        """The files that explain its attributes, in the order in which they are searched. They need not exist."""
        self._operators = {self._key(operator.name): operator for operator in operators}
        aliases = {self._key(alias): operator for operator in self for alias in operator.aliases}
        self._by_name = aliases | self._operators
        self._by_id = {operator.id: operator for operator in self if operator.id is not None}

    def _key(self, name: str) -> str:
        return name.lower() if self.ignore_case else name

    def __iter__(self) -> Iterator[Operator]:
        return iter(self._operators.values())

    def __len__(self) -> int:
        return len(self._operators)

    def get(self, name: str) -> Operator | None:
        return self._by_name.get(name.lower() if self.ignore_case else name)

    def by_id(self, number: int) -> Operator | None:
        return self._by_id.get(number)

    def with_operators(self, operators: Iterable[Operator]) -> Catalog:
        """A copy with more operators. If they are a catalogue, its glossaries are added too."""
        glossaries = (*(operators.glossaries if isinstance(operators, Catalog) else ()), *self.glossaries)
        return Catalog([*self, *operators], self.format, self.ignore_case, self.extras, self.borrowers, glossaries)


def parse_catalog(text: str | bytes, name: str) -> Catalog:
    """Parses a catalogue in netloupe's format, leaving each `extra` as plain JSON. `name` is used in messages."""
    try:
        file = msgspec.json.decode(text, type=CatalogFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise invalid(error, text, name) from None
    operators = [
        replace(operator, attributes=tuple(_attributes(operator, file, f"{name}: operator {operator.name}")))
        for operator in file.operators
    ]
    return Catalog(operators, file.format, file.ignore_case)


def invalid(error: Exception, text: str | bytes, name: str) -> ModelError:
    """The error for a catalogue that can't be parsed. It gives a line number, since people edit these files."""
    data = text.encode() if isinstance(text, str) else text
    cause, place = str(error), ""
    if at := re.search(r" \(byte (\d+)\)$", cause):
        line = data.count(b"\n", 0, int(at[1])) + 1
        cause, place = cause[: at.start()], f"line {line}: "
    return ModelError(f"{name}: {place}not a valid operator catalogue: {cause}")


def _attributes(operator: Operator, file: CatalogFile, place: str) -> Iterator[Attribute]:
    """An operator's attributes, with sets and enums expanded. If two have the same name, the later one is used."""
    attributes: dict[str, Attribute] = {}
    for entry in operator.attributes:
        members = file.attribute_sets.get(entry.name[1:]) if entry.name.startswith("*") else (entry,)
        if members is None:
            raise ModelError(f"{place}: there is no attribute set {entry.name[1:]}")
        attributes.update((member.name, member) for member in members)
    for common in file.common_attributes:
        attributes.setdefault(common.name, common)
    for attribute in attributes.values():
        if not attribute.enum or isinstance(attribute.enum, dict):
            yield attribute
        elif attribute.enum in file.enums:
            yield replace(attribute, enum=file.enums[attribute.enum])
        else:
            raise ModelError(f"{place}: there is no enum {attribute.enum}")


@functools.cache
def builtin_catalog(module_file: str, extras: ExtraTypes = NO_EXTRAS) -> Catalog:
    """The operators.json beside a format's module, given its `__file__`."""
    path = Path(module_file).with_name("operators.json")
    parsed = parse_catalog(path.read_bytes(), str(path))
    operators = [with_typed_extras(operator, extras, str(path)) for operator in parsed]
    return Catalog(operators, parsed.format, parsed.ignore_case, extras, glossaries=[glossary_beside(module_file)])


def glossary_beside(module_file: str) -> Path:
    return Path(module_file).with_name("glossary.json")


def operators_in_folder(module_file: str, extras: ExtraTypes) -> list[Operator]:
    """The operators of all files in `operators/` beside a module, for a catalogue too long for one file."""
    return [
        with_typed_extras(operator, extras, str(path))
        for path in sorted(Path(module_file).with_name("operators").glob("*.json"))
        for operator in parse_catalog(path.read_bytes(), str(path))
    ]
