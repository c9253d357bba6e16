"""Users' own catalogues, and how they are merged into a format's built-in catalogue."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict, replace

from netloupe.catalog.catalog import Catalog, parse_catalog
from netloupe.catalog.dialects import parse_dialect
from netloupe.catalog.extras import with_typed_extras
from netloupe.catalog.schema import Attribute, Operator, ShownAttribute
from netloupe.errors import ModelError
from netloupe.storage import Source, read_text

_NUMBERED_FORMAT = "ncnn"
"""The format whose files identify operators and attributes by number. Other tools' lists imply them by position."""


def read_user_catalog(source: Source) -> Catalog:
    """The operators of one file, which is a netloupe catalogue or another tool's list."""
    text = _read(source)
    return Catalog(parse_dialect(text, source.name)) if _is_dialect(text) else parse_catalog(text, source.name)


def with_user_catalogs(builtin: Catalog, sources: Sequence[Source]) -> Catalog:
    """The built-in catalogue merged with the user's. Later files win, and files for other formats are ignored."""
    catalog = builtin
    for source in sources:
        text = _read(source)
        if _is_dialect(text):
            entries = parse_dialect(text, source.name, numbered=builtin.format == _NUMBERED_FORMAT)
            catalog = catalog.with_operators([_annotated(catalog, entry) for entry in entries])
        elif (own := parse_catalog(text, source.name)).format.lower() in ("", builtin.format):
            catalog = catalog.with_operators([_overridden(catalog, entry, source.name) for entry in own])
    borrowers = _borrowers(catalog, builtin)
    return Catalog(catalog, builtin.format, builtin.ignore_case, builtin.extras, borrowers, builtin.glossaries)


def _borrowers(catalog: Catalog, builtin: Catalog) -> Iterator[str]:
    meanings = {known.name: (known.rule, known.kind, known.kind_from) for known in builtin}
    return (entry.name for entry in catalog if meanings.get(entry.name) != (entry.rule, entry.kind, entry.kind_from))


def _read(source: Source) -> str:
    text = read_text(source).rstrip()
    if not text.lstrip().startswith(("[", "{")):
        cause = "it is not a JSON object or list" if text else "it is empty"
        raise ModelError(f"{source.name}: not a valid operator catalogue: {cause}")
    return text


def _is_dialect(text: str) -> bool:
    return text.lstrip().startswith("[")


def _overridden(catalog: Catalog, entry: Operator, file_name: str) -> Operator:
    """Merges a user's entry into the known one: the fields that it states replace the known values."""
    known = catalog.get(entry.name)
    entry = with_typed_extras(entry, catalog.extras, file_name, known)
    if known is None:
        return entry
    unstated = asdict(Operator(entry.name))
    stated = {field: value for field, value in asdict(entry).items() if value != unstated[field]}
    kept = [attribute for attribute in known.attributes if not _has_place_of(entry, attribute)]
    return replace(known, **stated | {"attributes": (*kept, *entry.attributes)})


def _annotated(catalog: Catalog, entry: Operator) -> Operator:
    """Merges an entry of another tool's list. Having no rules or weight sizes, it changes only the presentation."""
    candidates = [catalog.by_id(entry.id) if entry.id is not None else None, catalog.get(entry.name)]
    known = next(filter(None, [*candidates, *map(catalog.get, entry.aliases)]), None)
    if known is None:
        return entry
    attributes = [_shown_as(attribute, entry.attribute_by_name.get(attribute.name)) for attribute in known.attributes]
    # A lowering may ask for an attribute that only some of its operators have, and must not find a default for it.
    added = [
        ShownAttribute(**asdict(replace(new, default=None)))
        for new in entry.attributes
        if not _has_place_of(known, new)
    ]
    return replace(
        known,
        category=known.category if entry.category == "Custom" else entry.category,
        summary=entry.summary or known.summary,
        attributes=(*attributes, *added),
    )


def _shown_as(known: Attribute, given: Attribute | None) -> Attribute:
    if given is None:
        return known
    return replace(known, hidden=known.hidden or given.hidden, summary=given.summary or known.summary)


def _has_place_of(operator: Operator, attribute: Attribute) -> bool:
    return attribute.name in operator.attribute_by_name or attribute.id in operator.attribute_by_id
