"""The common result of the text and binary decoders: plain values by field name, and remarks on them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from netloupe.wire.protobuf_text import TextSyntaxError

Fields = dict[str, Any]


class Remark(NamedTuple):
    """Something in a file that stock Caffe would not accept."""

    kind: Literal["fork", "unknown", "placeholder", "spelling", "encoding", "invalid"]
    path: tuple[str, ...]
    """The field, with the blocks around it; for an encoding, the file."""
    detail: str
    """Depending on `kind`: the fork, the message that lacks the field, the placeholder, the encoding or the fault."""


class LayerRecord(NamedTuple):
    offset: int
    fields: Fields
    remarks: list[Remark]
    unreadable_lines: str = ""
    """For text with a syntax error, its range, such as "lines 9 to 14". `fields` then holds only names."""


class Damage(NamedTuple):
    error: TextSyntaxError
    lines: str | None
    """The lines of the layer that the error makes unreadable, if there is one."""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
