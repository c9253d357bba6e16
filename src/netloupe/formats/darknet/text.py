"""Cutting a cfg file into sections, and reading numbers from it as C's `atoi` and `atof` do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.formats import Context
from netloupe.formats.darknet.remarks import Remarks, quoted
from netloupe.formats.encodings import encoding_fault
from netloupe.model import Finding
from netloupe.storage.text import read_text, wide_or_marked_encoding

_HEADER = re.compile(r"(?m)^[^\S\n]*(\[.*)")
_INTEGER = re.compile(r"([+-]?)0*([0-9]+)")
_REAL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_LONG_DIGITS = 19


class Section(NamedTuple):
    header: str
    """The section's first line, without the blanks that Darknet removes."""
    body: str
    """The lines up to the next section. It starts with the end of the header's line."""
    line: int


def without_blanks(line: str) -> str:
    return line.replace(" ", "").replace("\t", "")


def statements(body: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither empty nor comments, each with its distance from the first."""
    for offset, line in enumerate(body.split("\n")):
        if (line := line.strip(" \t")) and line[0] not in "#;":
            yield offset, line


def read_sections(context: Context, remarks: Remarks) -> list[Section]:
    text = read_text(context.source)
    if encoding := wide_or_marked_encoding(context.head):
        remarks.add(encoding_fault(encoding), 1)
    elif b"\r" in context.head[:-1] and b"\n" not in context.head:
        message = "the file ends its lines with CR alone, which Darknet can't read. Save it with LF or CRLF."
        remarks.add(Finding("error", "runtime-rejects", message, details={"encoding": "CR"}), 1)
    sections: list[Section] = []
    headers = _HEADER.finditer(text)
    header = next(headers, None)
    preamble = text[: header.start()] if header else text
    for offset, stray in statements(preamble):
        message = f"{quoted(stray)} stands before the first section, where Darknet crashes on it. Put a # before it."
        remarks.add(Finding("error", "runtime-rejects", message), offset + 1)
        break
    line = preamble.count("\n") + 1
    while header:
        budget.spend(budget.LAYER + budget.VALUE)
        limits.LAYERS.check(len(sections), context.name)
        following = next(headers, None)
        body = text[header.end() : following.start() if following else len(text)]
        sections.append(Section(without_blanks(header[0]), body, line))
        header, line = following, line + body.count("\n")
    return sections


def leading_integer(text: str) -> tuple[int, bool]:
    """The number that Darknet reads, and whether that is all that the text says apart from a comment."""
    match = _INTEGER.match(text)
    if match is None:
        return 0, False
    stated = int(match[1] + match[2][: _LONG_DIGITS + 1])
    number = (min(max(stated, -(2**63)), 2**63 - 1) + 2**31) % 2**32 - 2**31
    return number, number == stated and _says_nothing(re.sub(r"^\.0*", "", text[match.end() :]))


def leading_real(text: str) -> tuple[float, bool]:
    """Like `leading_integer`, for a real number."""
    match = _REAL.match(text)
    return (float(match[0]), _says_nothing(text[match.end() :])) if match else (0.0, False)


def _says_nothing(rest: str) -> bool:
    return not rest.strip() or rest.lstrip().startswith(("#", ";", "//"))
