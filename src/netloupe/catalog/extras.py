"""The format-specific `extra` field of a catalogue entry, parsed into types that the format declares."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from netloupe.catalog.schema import Attribute, Operator, Weight
from netloupe.errors import ModelError

_Extra = TypeVar("_Extra", bound="Extra")
_Part = TypeVar("_Part", Weight, Attribute)


class Extra(Struct, frozen=True):
    """The base of a format's extras. Every field needs a default; unknown keys are ignored."""

    @property
    def is_runnable(self) -> bool:
        """False for an operator that the format defines, but that a usual build of its runtime does not implement."""
        return True

    @classmethod
    def of(cls: type[_Extra], entry: Operator | Weight | Attribute | None) -> _Extra:
        """An entry's extra, or the defaults if it has none."""
        return entry.extra if entry is not None and isinstance(entry.extra, cls) else cls()


class ExtraTypes(NamedTuple):
    """A format's extra types for operators, weights and attributes."""

    operator: type[Extra] = Extra
    weight: type[Extra] = Extra
    attribute: type[Extra] = Extra


NO_EXTRAS = ExtraTypes()


def with_typed_extras(entry: Operator, types: ExtraTypes, file_name: str, known: Operator | None = None) -> Operator:
    """A parsed entry with its extras in the format's types. The operator's keys override those of `known`."""
    place = f"{file_name}: operator {entry.name}"
    return replace(
        entry,
        extra=None if entry.extra is None else _merged(types.operator.of(known), entry.extra, place),
        weights=tuple(_typed(weight, types.weight, place) for weight in entry.weights),
        attributes=tuple(_typed(attribute, types.attribute, place) for attribute in entry.attributes),
    )


def _typed(part: _Part, form: type[Extra], place: str) -> _Part:
    if part.extra is None:
        return part
    return replace(part, extra=_merged(form(), part.extra, f"{place}: {type(part).__name__.lower()} {part.name}"))


def _merged(known: Extra, stated: object, place: str) -> Extra:
    if not isinstance(stated, dict):
        raise ModelError(f"{place}: its extra must be an object")
    try:
        # People write null for a key's default, and 0 or 1 for a boolean.
        given = {key: value for key, value in stated.items() if value is not None}
        extra = msgspec.convert(given, type(known), strict=False)
    except msgspec.ValidationError as error:
        raise ModelError(f"{place}: its extra is not valid: {error}") from None
    fields = zip(known.__struct_fields__, known.__struct_encode_fields__, strict=True)
    return replace(known, **{field: getattr(extra, field) for field, key in fields if key in stated})
