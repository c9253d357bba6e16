"""What the text and the binary decoder both give: plain values by field name, and remarks on them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from netloupe.wire.protobuf_text import TextSyntaxError

Fields = dict[str, Any]


class Remark(NamedTuple):
    """Something in a file that stock Caffe would not take as it is."""

    kind: Literal["fork", "unknown", "placeholder", "spelling", "encoding", "invalid"]
    path: tuple[str, ...]
    """The field, with the blocks around it; for an encoding, the file."""
    detail: str
    """By kind: the fork, the message that lacks the field, the placeholder, the encoding, or what is wrong."""


class LayerRecord(NamedTuple):
    offset: int
    fields: Fields
    remarks: list[Remark]
    unreadable_lines: str = ""
    """For text with a syntax error, of which `fields` holds only names: "lines 9 to 14"."""


class Damage(NamedTuple):
    error: TextSyntaxError
    lines: str | None
    """Those of the layer that is lost with it, if one is."""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
