"""What the names in a list of operators mean."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.check.target.abilities import (
    Ability,
    bare_name,
    is_other_operator,
    kind_abilities,
    operator_abilities,
)
from netloupe.catalog import Operator, kinds
from netloupe.formats.registry import installed_formats
from netloupe.model import Model

_KINDS = "kinds"
"""Kinds are treated as the names of one more format."""
_LONGEST_NAME = 100
_NEAR_BONUS = 0.1
"""The bonus in similarity for spelling suggestions from the list's own format or the model's."""


class Entry(NamedTuple):
    """One name in a target's list, with what it stands for."""

    name: str
    own_names: frozenset[str]
    """The operators of the model's own format that it names, as `own_name` spells them."""
    meanings: tuple[tuple[Ability, ...], ...]
    """Its abilities in each format that it may be from. There are several if the list leaves the format ambiguous."""
    stands_in: bool = True
    """Whether it can run layers of other types. False if it only names an operator of the model's own format."""
    kind: str = ""
    """The kind, if the name is that of a kind."""


class _Spelling(NamedTuple):
    text: str
    operator: Operator | None
    """The operator. `None` for a kind, and for a layer of unknown type in the model."""

    @property
    def name(self) -> str:
        """The spelling without the format's version, which some catalogues append."""
        return re.sub(r":v\d+$", "", self.text)


def own_name(operator: Operator | None, spelling: str) -> str:
    """A key that is the same for all spellings of one operator."""
    if operator is None:
        return f"custom {spelling}"
    return f"{operator.name} {bare_name(spelling)}" if is_other_operator(operator, spelling) else operator.name


class Vocabulary:
    """The operators of all formats, the kinds, and the model's custom layers, by name in lower case."""

    def __init__(self, model: Model, only: str = "") -> None:
        """With `only`, the names are limited to that format and the model's own."""
        self._only = only
        self._own = model.format
        self._spellings: defaultdict[str, dict[str, list[_Spelling]]] = defaultdict(dict)
        formats = (format for format in installed_formats() if only in ("", format.name))
        catalogs = {format.name: format.catalog() for format in formats if format.catalog}
        for format, catalog in {**catalogs, model.format: model.catalog or ()}.items():
            for operator in catalog:
                for text in (operator.name, *operator.aliases):
                    self._add(format, _Spelling(text, operator))
        layers = (node for graph in model.graph.with_bodies() for node in graph.nodes)
        self._used = {node.op: node.operator for node in layers}
        for text, known in self._used.items():
            # A custom layer can't take over the name of one of the format's operators.
            if known or not (model.catalog and model.catalog.get(text)):
                self._add(model.format, _Spelling(text, known))
        for kind in kinds.ALL - kinds.VAGUE:
            self._add(_KINDS, _Spelling(kind, None))

    def _add(self, format: str, spelling: _Spelling) -> None:
        """Registers a spelling. A built-in operator is also registered without its namespace and version."""
        full = spelling.text.lower()
        short = re.sub(r"^.*\.|:v\d+$", "", full) if spelling.operator else full
        for key in {full, short}:
            self._spellings[key].setdefault(format, []).append(spelling)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._spellings

    def _find(self, name: str, format: str) -> list[_Spelling]:
        """A format's best matches for a name: exact, or else in another case, or else with a namespace."""
        found = self._spellings.get(name.lower(), {}).get(format, [])
        found = [each for each in found if each.name.lower() == name.lower()] or found
        return [each for each in found if each.name == name] or found

    def _spells_exactly(self, name: str, format: str) -> bool:
        """Whether a format has exactly this name. An unused alias, like Caffe's old RELU, may be another format's."""
        found = [each for each in self._find(name, format) if each.name == name]
        if format != self._own or name in self._used:
            return bool(found)
        return any(each.operator and each.operator.name == each.text for each in found)

    def entries(self, names: Sequence[str], stated_kinds: Mapping[str, str]) -> list[Entry]:
        """Resolves a list's names. `stated_kinds` are the kinds that a catalogue gives its operators."""
        ranks = {**self._ranks(names), **({self._only: (len(names) + 1,)} if self._only else {})}
        return [self._entry(name, ranks, stated_kinds.get(name)) for name in names]

    def _ranks(self, names: Iterable[str]) -> Mapping[str, tuple[int, ...]]:
        """Ranks the formats that a list may be written for, by how many of its names each has.

        Ties go to the model's own format, then to the format with more exact spellings, and then to the kinds.
        """
        known: Counter[str] = Counter()
        exact: Counter[str] = Counter()
        for name in names:
            for format in self._spellings.get(name.lower(), ()):
                known[format] += 1
                exact[format] += self._spells_exactly(name, format)
        return {
            format: (count, format == self._own, exact[format], format == _KINDS) for format, count in known.items()
        }

    def _entry(self, name: str, ranks: Mapping[str, tuple[int, ...]], stated_kind: str | None) -> Entry:
        formats = list(self._spellings.get(name.lower(), ()))
        # A name outside the list's format is taken from the format whose spelling is closest.
        best = max(ranks.values(), default=())
        fits = {
            format: (ranks[format] == best, format == self._own, self._spells_exactly(name, format), format == _KINDS)
            for format in formats
        }
        meant = [format for format in formats if fits[format] == max(fits.values())]
        is_own = self._own in meant or self._spells_exactly(name, self._own)
        own = frozenset(own_name(each.operator, each.text) for each in self._find(name, self._own) if is_own)
        meanings = tuple(self._abilities(name, format) for format in meant)
        is_as_stated = any(ability.kind == stated_kind for meaning in meanings for ability in meaning)
        if stated_kind and not is_as_stated and not is_own:
            return Entry(name, own, (kind_abilities(stated_kind),), kind=stated_kind)
        return Entry(name, own, meanings, self._own not in meant, name.lower() if meant == [_KINDS] else "")

    def _abilities(self, name: str, format: str) -> tuple[Ability, ...]:
        if format == _KINDS:
            return kind_abilities(name.lower())
        spellings = [(each.operator, each.text) for each in self._find(name, format) if each.operator]
        return tuple(ability for operator, text in spellings for ability in operator_abilities(format, operator, text))

    def suggestion(self, word: str, listed: Iterable[str] = ()) -> str | None:
        """The name that a word is likely a misspelling of, as the list's format or the model's writes it."""
        text = re.sub(r"[\s-]", "_", word[:_LONGEST_NAME].lower())
        close = difflib.get_close_matches(text, self._spellings, n=24, cutoff=0.75)
        if not close:
            return None
        ranks = self._ranks(listed)

        def fit(choice: tuple[str, str]) -> tuple[object, ...]:
            key, format = choice
            similarity = difflib.SequenceMatcher(None, text.replace("_", ""), key.replace("_", "")).ratio()
            is_near = format == self._own or ranks.get(format) == max(ranks.values(), default=())
            return round(similarity + _NEAR_BONUS * is_near, 2), ranks.get(format, ()), format == self._own

        key, format = max(((key, format) for key in close for format in self._spellings[key]), key=fit)
        return self._find(key, format)[0].name
