"""Reading a text net that has syntax errors.

Braces can't be trusted after an error, so the text is cut where each layer begins, and each section is parsed alone.
A section that does not parse is never guessed at: it becomes one layer of unknown cost, which keeps its place.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from netloupe import budget, limits
from netloupe.formats.caffe.detect import COMMENT_OR_STRING
from netloupe.formats.caffe.records import Damage, Fields, LayerRecord, Remark
from netloupe.formats.caffe.text import DecodedText, decode_document
from netloupe.wire import protobuf_text
from netloupe.wire.protobuf_text import Origin, TextSyntaxError

_LANDMARK = re.compile(rf"""{COMMENT_OR_STRING}|[{{}}]|\b(?:layers?\b(?!\s*:\s*[^\s{{<\[])|input(?=\s*:\s*["'\[]))""")
_FIELD = re.compile(r"""\w\s*[:{<"']""")
_NAMING_FIELD = re.compile(r"""\b(name|bottom|top|input)\b[ \t:=]*(?:"([^"\n]+)"|\[([^\]\n]*)|["']{0,2}([^\s"'{}]+))""")
_ONE_PHASE = re.compile(r"\binclude\s*:?\s*\{\s*phase\s*:\s*(TRAIN|TEST)\s*\}")
_MAX_ERRORS = 1_000

_Kind = Literal["head", "input", "layer", "layers"]


class _Section(NamedTuple):
    kind: _Kind
    text: str
    offset: int
    origin: Origin
    is_last: bool
    block_length: int
    """The length up to the brace that closes the section's first block; 0 if none does."""


def decode_damaged_net(text: str, file_name: str) -> DecodedText:
    net = DecodedText({}, [], [])
    first_remarks: dict[Remark, Remark] = {}
    for section in _sections(text, file_name):
        try:
            part = _decode(section, section.text, file_name)
        except TextSyntaxError as error:
            if len(net.damage) == _MAX_ERRORS:
                raise net.damage[0].error from None
            part = _salvage(section, error, file_name)
        for name, value in part.fields.items():
            if isinstance(value, list) and isinstance(net.fields.get(name), list):
                net.fields[name] += value
            else:
                net.fields[name] = value
        for remark in part.remarks:  # a spelling is reported once, at its first place
            first_remarks.setdefault(remark._replace(detail=remark.detail.partition(" (")[0]), remark)
        net.damage.extend(part.damage)
    return net._replace(remarks=list(first_remarks.values()))


def _sections(text: str, file_name: str) -> Iterator[_Section]:
    starts, block_ends = _section_starts(text, file_name)
    line, column = 1, 1
    for (start, kind), (end, _) in pairwise([*starts, (len(text), "head")]):
        part = text[start:end]
        yield _Section(kind, part, start, Origin(line, column), end == len(text), block_ends.get(start, start) - start)
        line += part.count("\n")
        column = len(part) - part.rfind("\n") if "\n" in part else column + len(part)


def _section_starts(text: str, file_name: str) -> tuple[list[tuple[int, _Kind]], dict[int, int]]:
    """The start and kind of each section, and the end of each section's first block, keyed by its start."""
    budget.spend(sum(map(text.count, "{}#\"'\n")), file_name)
    starts: list[tuple[int, _Kind]] = [(0, "head")]
    block_ends: dict[int, int] = {}
    depth, awaits_v0_block = 0, False
    for landmark in _LANDMARK.finditer(text):
        word = landmark[0]
        if word in ("{", "}"):
            depth += 1 if word == "{" else -1
            if word == "}" and depth == 0:
                block_ends.setdefault(starts[-1][0], landmark.end())
        elif word == "layer" and awaits_v0_block and starts[-1][0] not in block_ends:
            awaits_v0_block = False
        elif word in ("layer", "layers") or (word == "input" and depth <= 0 and starts[-1][1] != "input"):
            budget.spend(budget.LAYER, file_name)
            limits.LAYERS.check(len(starts) - 1, file_name)
            starts.append((landmark.start(), "input" if word == "input" else "layer" if word == "layer" else "layers"))
            depth, awaits_v0_block = 0, word == "layers"
    return starts, block_ends


def _decode(section: _Section, text: str, file_name: str) -> DecodedText:
    follower = "" if section.is_last else "the next layer begins"
    document = protobuf_text.parse(text, file_name, section.origin, follower)
    part = decode_document(document, file_name, "Net")
    for key in ("layer", "layers"):
        part.fields[key] = [
            record._replace(offset=section.offset + record.offset) for record in part.fields.get(key, ())
        ]
    return part


def _salvage(section: _Section, error: TextSyntaxError, file_name: str) -> DecodedText:
    """What can safely be kept of a section that does not parse."""
    text = re.sub(COMMENT_OR_STRING, lambda match: match[0] if match[0][0] in "\"'" else "", section.text)
    names: dict[str, list[str]] = {"name": [], "bottom": [], "top": [], "input": []}
    for field in _NAMING_FIELD.finditer(text):
        budget.spend(budget.VALUE + len(field[3] or ""), file_name)
        names[field[1]] += re.findall(r"""[^\s"',]+""", field[3]) if field[3] else [field[2] or field[4]]
    no_layer_lost = [Damage(error, None)]
    if section.kind in ("head", "input") and not (section.is_last or names["bottom"] or names["top"]):
        return DecodedText({"input": names["input"]} if names["input"] else {}, [], no_layer_lost)
    if whole := _layer_before_stray_text(section, file_name):
        return whole._replace(damage=no_layer_lost)
    first, last = section.origin.line, section.origin.line + section.text.rstrip().count("\n")
    lines = f"lines {first:,} to {last:,}" if last > first else f"line {first:,}"
    fields: Fields = {"name": next(iter(names["name"]), ""), "bottom": names["bottom"]}
    fields["top"] = names["input"] + names["top"]
    # The end of a file that is cut short may have held layers of any phase.
    if len(names["name"]) == text.count("include") == 1 and not section.is_last and (phase := _ONE_PHASE.search(text)):
        fields["include"] = [{"phase": phase[1]}]
    record = LayerRecord(section.offset, fields, [], lines)
    return DecodedText({"layer": [record]}, [], [Damage(error, lines)])


def _layer_before_stray_text(section: _Section, file_name: str) -> DecodedText | None:
    """Decode a valid layer that is followed only by stray text, such as a spare brace.

    If fields follow it, a brace has closed the layer too early, and the result is `None`.
    """
    rest = section.text[section.block_length :]
    if section.kind not in ("layer", "layers") or not section.block_length:
        return None
    rest = re.sub(r"#.*", "", rest)
    if _FIELD.search(rest) or (section.is_last and re.search(r"\w", rest)):
        return None
    try:
        part = _decode(section, section.text[: section.block_length], file_name)
    except TextSyntaxError:
        return None
    remarks = [remark for record in part.fields[section.kind] for remark in record.remarks]
    return part if all(remark.kind == "fork" for remark in remarks) else None
