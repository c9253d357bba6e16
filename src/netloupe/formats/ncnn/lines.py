"""The layout that ncnn's text files share with pnnx's: a header, then a line for each layer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.encodings import encoding_fault
from netloupe.formats.ncnn.detect import MAGIC
from netloupe.model import Details, Finding
from netloupe.storage import read_text
from netloupe.storage.text import wide_or_marked_encoding

Line = tuple[int, str, str, list[str], list[str], str]
"""A line's number, the layer's type and name, its inputs, its outputs, and the text of its parameters."""

_USUAL_BLOBS_COST = 2 + budget.VALUE
"""The cost of a line with one input and one output, beyond its layer. It is charged for all lines at once."""
_BLANKS = " \t\v\f"
_HEADER = re.compile(rf"\s*(?:({MAGIC})\s+|(?!{MAGIC}\s))([0-9]{{1,10}})\s+([0-9]{{1,10}})(?!\S)")
_COMMENT = re.compile(r"(?m)(?:^[ \t]*#|[ \t]#(?!\S)).*")


class LineError(ModelError):
    """A line that does not describe a layer."""


class Text(NamedTuple):
    name: str
    has_magic: bool
    layer_count: int
    blob_count: int
    body: str
    first_line: int
    findings: list[Finding]

    def error(self, number: int, cause: str) -> LineError:
        is_last = number >= self.first_line + self.body.rstrip().count("\n")
        return LineError(f"{self.name}: line {number:,}: {cause}." + (" Is the file cut short?" if is_last else ""))


def read_header(context: Context) -> Text:
    whole = read_text(context.source)
    text = _COMMENT.sub("", whole) if "#" in whole else whole
    header = _HEADER.match(text)
    if header is None:
        cause = "the counts of layers and blobs should follow the magic number"
        raise ModelError(f"{context.name}: line 2: {cause}. Is the file cut short?")
    findings = [encoding_fault(encoding)] if (encoding := wide_or_marked_encoding(context.head)) else []
    if len(text) != len(whole) and not whole.startswith(text.rstrip()):  # nothing reads past the last layer
        findings.append(Finding("error", "runtime-rejects", "the runtime can't read # comments. Remove them."))
    first_line = header[0].count("\n") + 1
    return Text(
        context.name, bool(header[1]), int(header[2]), int(header[3]), text[header.end() :], first_line, findings
    )


def layer_lines(text: Text) -> Iterator[Line]:
    """Parse the lines of layers, and charge the budget for each one's words, layer and outputs."""
    lines = text.body.split("\n")
    lengths = list(map(len, lines))
    filled, longest = len(lines) - lengths.count(0), max(lengths)
    limits.LAYERS.check(filled, text.name)
    limits.LAYER_BYTES.check(longest, f"{text.name}: line {text.first_line + lengths.index(longest):,}")
    budget.spend((budget.LAYER + _USUAL_BLOBS_COST) * filled, text.name)
    may_have_long_names = longest > limits.NAME_LENGTH.most
    split = str.split if text.body.isascii() else _split_at_ascii_blanks
    counts = _Integers()
    for number, line in enumerate(lines, text.first_line):
        fields = split(line, None, 4)
        if not fields:
            continue
        try:
            inputs, outputs = counts[fields[2]], counts[fields[3]]
            blobs = inputs + outputs
            rest = split(fields[4], None, blobs) if len(fields) > 4 else []
        except (IndexError, ValueError, OverflowError):
            cause = f"expected a layer's type, name and two counts, but found {line.strip()[:60]!r}"
            raise text.error(number, cause) from None
        words = len(rest)
        if not 0 <= inputs <= blobs <= words:
            declared = f"{fields[2]:.20} inputs and {fields[3]:.20} outputs"
            raise text.error(number, f"layer {fields[1]:.80} declares {declared}, but names {words} blobs")
        if blobs > 2:
            budget.spend(max(0, words + budget.VALUE * outputs - _USUAL_BLOBS_COST), text.name)
        if may_have_long_names:
            budget.spend_on_named(0, max([fields[1], *rest[inputs:blobs]], key=len))
        yield number, fields[0], fields[1], rest[:inputs], rest[inputs:blobs], rest[blobs] if words > blobs else ""


class _Integers(dict[str, int]):
    """A cache of parsed integers, since a lookup is faster than `int`."""

    def __missing__(self, text: str) -> int:
        self[text] = int(text)
        return self[text]


def spend_on_settings(spelled: str, text: Text) -> None:
    budget.spend(budget.RECORD * spelled.count("=") + sum(map(spelled.count, ", \t")), text.name)


def _split_at_ascii_blanks(line: str, _: None, most: int) -> list[str]:
    """Like `str.split`, but only at ASCII whitespace, since a name may contain an ideographic space."""
    line = line.strip(_BLANKS)
    if not line or not most:
        return [line] if line else []
    return re.split(f"[{_BLANKS}]+", line, maxsplit=most)


def count_findings(layer_count: int, blob_count: int, layers: int, blobs: int) -> list[Finding]:
    """Compare the header's counts with what follows it."""
    says = f"the header says {layer_count} layers, but {layers} follow"
    if layer_count > layers:
        message = f"{says}, so the runtime refuses the file. Is it cut short, or was a line deleted?"
        details: Details = {"value": layer_count, "expected": layers, "unit": "layers"}
        return [Finding("error", "header-count", message, details=details)]
    if layer_count < layers:
        message = f"{says}, so the runtime ignores the last {layers - layer_count}. Correct the header."
        details = {"value": layer_count, "expected": layers, "unit": "layers"}
        return [Finding("warning", "header-count", message, details=details)]
    says = f"the header says {blob_count} blobs, but the layers use {blobs}"
    if blob_count < blobs:
        details = {"value": blob_count, "expected": blobs, "unit": "blobs"}
        return [
            Finding(
                "error",
                "header-count",
                f"{says}, which overruns the runtime's table. Correct the header.",
                details=details,
            )
        ]
    details = {"value": blob_count, "expected": blobs, "unit": "blobs"}
    return (
        [Finding("warning", "header-count", f"{says}. The runtime does not mind.", details=details)]
        if blob_count > blobs
        else []
    )
