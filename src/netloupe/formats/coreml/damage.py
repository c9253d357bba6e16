"""Saying where a file that is cut short ends: in which stage, and in which layer."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from netloupe import limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats.coreml.detect import DESCRIPTION
from netloupe.formats.coreml.stages import BARE_PIPELINE, NETWORKS, PIPELINES, PROGRAM
from netloupe.storage import Source
from netloupe.wire.protobuf import BYTES, VARINT, Message, scan

_HEADER = rb"([\x80-\xff]{0,4}[\0-\x7f])([\x80-\xff]{0,9}[\0-\x7f])"


class _Cut(NamedTuple):
    """The field of a message that runs past the end of the file."""

    number: int
    occurrence: int
    """Which occurrence of the field this is, counting from 1."""
    start: int
    length: int


def read_model_message(source: Source) -> Message:
    try:
        return Message(source)
    except LimitError:
        raise
    except ModelError:
        if (cut := _cut_field(source, 0)) is None:
            raise
    size = f"ends at byte {source.size:,}, in {_place(source, cut)}"
    raise ModelError(f"{source.name}: {size}, but needs {cut.start + cut.length:,} bytes. Is the file cut short?")


def _place(source: Source, cut: _Cut | None) -> str:
    stages = ""
    for _ in range(limits.NESTING.most):
        if cut is None or cut.number not in PIPELINES:
            break
        pipeline = cut if cut.number == BARE_PIPELINE else _cut_field(source, cut.start)
        stage = pipeline and _cut_field(source, pipeline.start)
        if stage is None or stage.number != 1:
            return f"the pipeline{stages}"
        stages, cut = f" of stage {stage.occurrence:,}{stages}", _cut_field(source, stage.start)
    layer = _cut_field(source, cut.start) if cut and cut.number in NETWORKS else None
    if layer and layer.number == 1:
        return f"layer {layer.occurrence:,}{_name(source, layer.start)}{stages}"
    return {DESCRIPTION: "the description", PROGRAM: "the program"}.get(cut.number if cut else 0, "the model") + stages


def _name(source: Source, start: int) -> str:
    head = source.read(start, min(130, source.size - start))
    is_there = len(head) > 2 and head[0] == 1 << 3 | BYTES and 0 < head[1] <= len(head) - 2
    return f" ({head[2 : 2 + head[1]].decode(errors='replace')})" if is_there and head[1] < 128 else ""


def _cut_field(source: Source, start: int) -> _Cut | None:
    """The truncated field of the message at `start`; `None` if it has other damage, or ends between two fields."""
    seen: Counter[int] = Counter()
    position = start
    try:
        for number, (wire_type, _, end) in scan(source, start):
            seen[number] += 1
            position = _header(source, position)[2] if wire_type == VARINT else end
    except ModelError:
        tag, length, content = _header(source, position)
        if tag & 7 == BYTES and content + length > source.size:
            return _Cut(tag >> 3, seen[tag >> 3] + 1, content, length)
    return None


def _header(source: Source, position: int) -> tuple[int, int, int]:
    """A field's tag, the number after it, and where that ends."""
    match = re.match(_HEADER, source.read(position, min(15, source.size - position)))
    if match is None:
        return 0, 0, position
    tag, value = (sum((byte & 127) << 7 * place for place, byte in enumerate(part)) for part in match.groups())
    return tag, value, position + match.end()
