"""Reading a list of operators as people save or type it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.check.target.names import Vocabulary
from netloupe.catalog import kinds
from netloupe.errors import ModelError
from netloupe.model import Details, Finding
from netloupe.storage import Source, read_text

_MAX_REPORTED = 50
"""Most unknown names that are reported. Each suggestion compares a word with all names, which is slow."""
_COMMENT = re.compile(r"(#|//).*|^\s*(sep=.|```\w*)\s*$")
_SEPARATOR = re.compile(r"[,;|\t\[\]、]")
_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
_QUOTES = re.compile(r"[\"'`“”‘’]")
_HEADING = re.compile(r"(?i).*:|(supported|op|operator|operation|layer|name|type|kind|list|s|[ _-])+")
_DENIALS = ("no", "false", "unsupported", "not supported")


class Listing(NamedTuple):
    names: Sequence[str]
    """The names that were recognised, each once."""
    kinds: Mapping[str, str]
    """The kind of each name, if the list is a catalogue that states it."""
    findings: Sequence[Finding]


class _Word(NamedTuple):
    text: str
    line: int | None


def read_list(source: Source, vocabulary: Vocabulary) -> Listing:
    """Reads a catalogue, or a plain list of operator names or kinds."""
    text = read_text(source)
    stated: dict[str, str] = {}
    if "\0" in text:
        raise ModelError(f"{source.name}: is not text. List the operators in a text file, one name on each line.")
    if re.match(r"\s*(\{|\[\s*\{)", text):
        from netloupe.catalog.user import read_user_catalog

        operators = list(read_user_catalog(source))
        stated = {operator.name: operator.kind for operator in operators if operator.kind not in kinds.VAGUE}
        words = [_Word(operator.name, None) for operator in operators]
        words += [_Word(alias, None) for operator in operators for alias in operator.aliases if alias in vocabulary]
    else:
        words = list(_words(text, source.name, vocabulary))
    if not words:
        raise ModelError(f"{source.name}: lists no operator. Write one name on each line.")
    known = [word for word in words if word.text in vocabulary or word.text in stated]
    names = list(dict.fromkeys(word.text for word in known))
    unknown = {word.text: word for word in reversed(words) if word.text not in vocabulary and word.text not in stated}
    strays = sorted(unknown.values(), key=lambda word: word.line or 0)
    first_line = (known[0].line or 0) if known else 0
    findings = []
    for word in strays[:_MAX_REPORTED]:
        may_be_title = (word.line or 0) < first_line
        findings.append(_stray(source.name, word, vocabulary.suggestion(word.text, names), may_be_title))
    if more := len(strays[_MAX_REPORTED:]):
        message = f"{source.name}: {more:,} more names are no operator of any format. Is it a list of operators?"
        findings.append(Finding("warning", "unknown-target-name", message, details={"count": more}))
    return Listing(names, stated, findings)


def _words(text: str, file: str, vocabulary: Vocabulary) -> Iterator[_Word]:
    # Text pasted from a page or a PDF may have full-width letters, ligatures and invisible marks.
    text = re.sub("[\u00ad\u200b-\u200f\u2060\ufeff\x1a]", "", unicodedata.normalize("NFKC", text))
    for line, row in enumerate(text.split("\n"), 1):
        for cell in _SEPARATOR.split(_QUOTES.sub("", _COMMENT.sub("", row))):
            words = _BULLET.sub("", cell.strip()).split()
            phrase = " ".join(words)
            if phrase.lower() in _DENIALS:
                cause = f"line {line} says {phrase!r}, but every name in the list counts as supported"
                raise ModelError(f"{file}: {cause}. Delete what the target can't run.")
            # "Conv Relu" is two names, but "Leaky Relu" and "all but Softmax" must not list their last word.
            is_one_name = "".join(words) in vocabulary or "_".join(words) in vocabulary
            if not is_one_name and 2 * sum(word in vocabulary for word in words) > len(words):
                yield from (_Word(word, line) for word in words)
            elif any(character.isalpha() for character in phrase):
                yield _Word(phrase, line)


def _stray(file: str, word: _Word, suggestion: str | None, may_be_title: bool) -> Finding:
    shown = word.text[:100]
    place = f"{file}: line {word.line}" if word.line else file
    details: Details = {"value": shown, "line": word.line}
    if may_be_title and (_HEADING.fullmatch(shown) or (" " in shown and not suggestion)):
        return Finding("info", "unknown-target-name", f"{place}: {shown!r} is taken for a title.", details=details)
    remedy = f"Did you mean {suggestion}?" if suggestion else "Correct it, or put # before a comment."
    message = f"{place}: {shown!r} is neither an operator of any format nor a kind, so it allows no layer. {remedy}"
    return Finding("warning", "unknown-target-name", message, details={**details, "expected": suggestion})
