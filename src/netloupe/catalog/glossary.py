"""Glossaries, which explain a format's attributes. They are read only when the user asks for help."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from netloupe.catalog.catalog import Catalog
from netloupe.catalog.schema import Attribute, Operator
from netloupe.errors import ModelError

OTHERS = "*"
"""In place of operator names: every other built-in operator whose catalogue entry lists the attribute."""


class _GlossaryFile(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    attributes: dict[str, str | dict[str, str]]
    """By attribute name: one explanation, or several by operator name. A key may list names with spaces between."""


@functools.cache
def read_glossary(path: Path) -> dict[tuple[str, str], str]:
    """A glossary's explanations, by operator name (or `OTHERS`) and attribute name. Empty if there is no such file."""
    if not path.is_file():
        return {}
    try:
        file = msgspec.json.decode(path.read_bytes(), type=_GlossaryFile)
    except msgspec.DecodeError as error:
        raise ModelError(f"{path}: not a valid glossary: {error}") from None
    return {
        (operator, attribute): text
        for attributes, entry in file.attributes.items()
        for operators, text in ({OTHERS: entry} if isinstance(entry, str) else entry).items()
        for attribute in attributes.split()
        for operator in operators.split()
    }


def with_explanations(operator: Operator, builtin: Catalog, stated: Iterable[str] = ()) -> Operator:
    """The operator, with the glossary's explanation as the `summary` of each attribute that has none.

    `builtin` is the format's catalogue without the user's entries: a user's own `axis` may mean anything.
    `stated` names the attributes that layers have. Those that the entry lacks are added if the glossary explains them.
    """
    known = builtin.get(operator.name)
    listed = known.attribute_by_name if known else {}

    def explained(attribute: Attribute) -> Attribute:
        keys = [known.name if known else operator.name, *([OTHERS] if attribute.name in listed else [])]
        texts = (read_glossary(path).get((key, attribute.name)) for path in builtin.glossaries for key in keys)
        return replace(attribute, summary=attribute.summary or next(filter(None, texts), ""))

    unlisted = (explained(Attribute(name)) for name in dict.fromkeys(stated) if name not in operator.attribute_by_name)
    attributes = (*map(explained, operator.attributes), *(each for each in unlisted if each.summary))
    return replace(operator, attributes=attributes)
