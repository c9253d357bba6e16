"""From the text of a query to its terms."""

from __future__ import annotations

import re
import warnings
from typing import NamedTuple

from netloupe.errors import InputError

# A space after a comma does not end a term, so that a list can be copied from a layer's panel.
_TOKEN = re.compile(r'(?:, (?=\S)|[^\s"]|"[^"]*")+|"')
_FIELD = re.compile(r'([A-Za-z0-9_][A-Za-z0-9_.]*|(?:"[^"]*")+)(<=|>=|!=|[:=<>])(.*)', re.DOTALL)
_NUMBER = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)([a-z]*)")
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "kb": 1e3, "mb": 1e6, "gb": 1e9}
_UNITS |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}


class QueryError(InputError):
    """A query that can't be parsed, or that names an unknown field."""


class Term(NamedTuple):
    source: str
    """The term as it was typed, without a leading minus."""
    negated: bool
    field: str
    """The field's name in lower case. Empty for a plain word."""
    relation: str
    text: str
    is_exact: bool
    pattern: re.Pattern[str] | None
    numbers: list[float]
    """The text as a number or a list of them; empty if it is neither."""


def fold(text: str) -> str:
    """Normalises text for unquoted terms, which ignore case, × versus x, and spaces after commas."""
    return text.lower().replace("×", "x").replace(", ", ",")


def parse(query: str) -> list[Term]:
    tokens = _TOKEN.findall(query)
    if '"' in tokens:
        raise QueryError("A quotation mark is not closed.")
    return [_term(token) for token in tokens]


def _term(token: str) -> Term:
    negated = token.startswith("-") and len(token) > 1
    source = token[negated:]
    match = _FIELD.fullmatch(source)
    field, relation, text = match.groups() if match else ("", ":", source)
    if not text and relation != ":":
        raise QueryError(f"{source} needs a value after it.")
    is_pattern = len(text) > 2 and text[0] == text[-1] == "/"
    numbers = _numbers(_unquoted(text))
    if relation[0] in "<>" and len(numbers) != 1:
        raise QueryError(f"{field}{relation} needs a number, such as 3, 0.5 or 10M.")
    pattern = _pattern(text) if is_pattern else None
    return Term(
        source, negated, _unquoted(field).lower(), relation, _unquoted(text), _is_quoted(text), pattern, numbers
    )


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] == '"'


def _unquoted(text: str) -> str:
    """Removes enclosing quotation marks. Inside them, two quotation marks stand for one."""
    return text[1:-1].replace('""', '"') if _is_quoted(text) else text


def _pattern(text: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            return re.compile(text[1:-1], re.IGNORECASE)
    except (re.error, OverflowError, RecursionError):
        raise QueryError(f"{text} is not a valid regular expression.") from None


def _numbers(text: str) -> list[float]:
    numbers = []
    for part in re.split("[x,]", fold(text).strip("[]()")):
        match = _NUMBER.fullmatch(part)
        if not match or match[2] not in _UNITS:
            return []
        numbers.append(float(match[1]) * _UNITS[match[2]])
    return numbers
