"""Finding the parts of a split model, and checking them against their `split.*` keys.

gguf-split names the parts NAME-00001-of-00003.gguf and so on. Only the first has the model's metadata. Parts are
numbered from 1 here, as in their names; `split.no` counts from 0.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from netloupe.errors import ModelError
from netloupe.formats import Context, detection
from netloupe.formats.gguf.header import Header
from netloupe.model import Details, Finding
from netloupe.model.text import list_some

_PART_NAME = re.compile(r"(?is)(?P<stem>.*)-(?P<number>[0-9]{5})(?P<ending>-of-(?P<count>[0-9]{5})\.gguf)")
# A tiny file can announce thousands of parts, and for a remote model each costs a request.
_MAX_FAILED_PARTS = 100
_JOINED = "Another GGUF file follows in it, but parts can't be joined end to end: use llama-gguf-split --merge."


class Parts(NamedTuple):
    headers: list[Header]
    """The headers of the parts that could be read, in order."""
    total: int
    """How many parts the model has."""
    is_complete: bool
    findings: list[Finding]


def open_parts(context: Context) -> Parts:
    """The opened file, which may be any part, and its siblings."""
    opened = Header(context.source)
    name = _PART_NAME.fullmatch(context.name)
    count = opened.integer("split.count")
    if count is None and name and "split.no" in opened.metadata:  # llama.cpp needs the count in the first part only
        count = int(name["count"])
    if count is None or count < 2:  # merging leaves a count of 0
        return Parts([opened], 1, True, [])
    if name is None or int(name["count"]) != count or not 1 <= int(name["number"]) <= count:
        return Parts([opened], count, False, [_misnamed(opened, count)])
    findings: list[Finding] = []
    by_number: dict[int, Header] = {}
    for number, header in _siblings(context, name, opened, findings):
        findings += _disagreements(header, number, count)
        # Parts whose names are swapped still make the whole model, and a copy of another part adds nothing.
        by_number.setdefault(_stated_number(header) or number, header)
    headers = [by_number[number] for number in sorted(by_number)]
    is_complete = len(headers) == count
    if is_complete:
        held, stated = sum(len(header.tensors) for header in headers), headers[0].integer("split.tensors.count")
        is_complete = stated is None or held >= stated
        if held != stated:
            says = "is missing" if stated is None else f"says {stated:,}"
            cause = f"its {count:,} parts hold {held:,} tensors, but split.tensors.count {says}"
            remedy = "Are all parts from the same split?"
            details: Details = {"value": stated, "expected": held, "unit": "tensors"}
            findings.append(
                Finding("error", "header-count", f"{headers[0].source.name}: {cause}. {remedy}", details=details)
            )
    return Parts(headers, count, is_complete, findings)


def _stated_number(header: Header) -> int | None:
    index = header.integer("split.no")
    return None if index is None else index + 1


def _siblings(
    context: Context, name: re.Match[str], opened: Header, findings: list[Finding]
) -> Iterator[tuple[int, Header]]:
    """Each part that can be read, with the number in its name."""
    count, failures, absent = int(name["count"]), 0, []
    for number in range(1, count + 1):
        file = f"{name['stem']}-{number:05}{name['ending']}"
        if number == int(name["number"]):
            yield number, opened
        elif failures < _MAX_FAILED_PARTS:
            try:
                header = _open_part(context, file)
            except ModelError as error:
                details: Details = {"value": number, "total": count}
                findings.append(
                    Finding("error", "weight-file-damaged", f"part {number:,} of {count:,}: {error}", details=details)
                )
                failures += 1
                continue
            if header:
                yield number, header
            else:
                absent.append(file)
                failures += 1
    if absent:
        least = "at least " if failures == _MAX_FAILED_PARTS else ""
        cause = f"{least}{len(absent):,} of the model's {count:,} parts can't be found: {list_some(absent)}"
        remedy = _JOINED if _is_joined(opened) else "Put all parts in one folder."
        details = {"count": len(absent), "total": count}
        findings.append(Finding("error", "weights-missing", f"{context.name}: {cause}. {remedy}", details=details))


def _open_part(context: Context, file: str) -> Header | None:
    source = context.companion(file)
    if source and (cause := detection.failed_download(Context(source))):
        raise ModelError(f"{source.name}: {cause}")
    return Header(source) if source else None


def _disagreements(header: Header, number: int, count: int) -> Iterator[Finding]:
    file, stated = header.source.name, _stated_number(header)
    if stated != number:
        says = "it has no split.no" if stated is None else f"its split.no makes it part {stated:,}"
        cause = f"is named as part {number:,} of {count:,}, but {says}, which llama.cpp refuses"
        details: Details = {"value": stated, "expected": number, "total": count}
        yield Finding("error", "runtime-rejects", f"{file}: {cause}. Was it renamed?", details=details)
    own_count = header.integer("split.count")
    if own_count != count and (number == 1 or own_count is not None):
        says = "it has no split.count" if own_count is None else f"its split.count is {own_count:,}"
        message = f"{file}: is named as one of {count:,} parts, but {says}. Are all parts from the same split?"
        # llama.cpp uses the count in the first part.
        details = {"value": own_count, "expected": count, "unit": "parts"}
        yield Finding("error" if number == 1 else "warning", "header-count", message, details=details)


def _misnamed(header: Header, count: int) -> Finding:
    number, total = _stated_number(header) or 1, header.integer("split.tensors.count")
    share = "" if total is None else f", with {len(header.tensors):,} of the model's {total:,} tensors"
    cause = f"is part {number:,} of {count:,}{share}, and its name does not lead to the other parts"
    remedy = _JOINED if _is_joined(header) else f"Name it NAME-{number:05}-of-{count:05}.gguf, and put them beside it."
    details: Details = {"value": number, "total": count}
    return Finding("error", "weights-missing", f"{header.source.name}: {cause}. {remedy}", details=details)


def _is_joined(header: Header) -> bool:
    end, source = header.data_end(), header.source
    return end is not None and header.padded(end) + 4 <= source.size and source.read(header.padded(end), 4) == b"GGUF"
