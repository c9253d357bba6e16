"""From the text of a query to its terms."""

from __future__ import annotations

import re
import warnings
from typing import NamedTuple

from netloupe.errors import InputError

_TOKEN = re.compile(r'(?:[^\s"]|"[^"]*")+|"')
_FIELD = re.compile(r"([A-Za-z0-9_][A-Za-z0-9_.]*)(<=|>=|!=|[:=<>])(.*)", re.DOTALL)
_NUMBER = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)([a-z]*)")
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "kb": 1e3, "mb": 1e6, "gb": 1e9}
_UNITS |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}
_ALIASES = {"type": "op", "params": "parameters", "pad": "padding", "group": "groups"}


class QueryError(InputError):
    """A query that makes no sense."""


class Term(NamedTuple):
    source: str
    """As it was typed, without a leading minus."""
    negated: bool
    field: str
    """Empty for a plain word."""
    relation: str
    text: str
    is_exact: bool
    pattern: re.Pattern[str] | None
    numbers: list[float]
    """The text as a number or a list of them; empty if it is neither."""


def field_name(name: str) -> str:
    """The spelling under which a field is kept and looked up."""
    return _ALIASES.get(name.lower(), name.lower())


def fold(text: str) -> str:
    return text.lower().replace("×", "x")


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
    is_exact = len(text) > 1 and text[0] == text[-1] == '"'
    is_pattern = len(text) > 2 and text[0] == text[-1] == "/"
    numbers = [] if is_exact else _numbers(text)
    if relation[0] in "<>" and len(numbers) != 1:
        raise QueryError(f"{field}{relation} needs a number, such as 3, 0.5 or 10M.")
    pattern = _pattern(text) if is_pattern else None
    return Term(
        source, negated, field_name(field), relation, text[1:-1] if is_exact else text, is_exact, pattern, numbers
    )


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
