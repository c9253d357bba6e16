"""What the text and the binary decoder both give: plain values by field name, and remarks on them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

Fields = dict[str, Any]


class Remark(NamedTuple):
    """Something in a file that stock Caffe would not take as it is."""

    kind: Literal["fork", "unknown", "placeholder", "spelling", "invalid"]
    path: tuple[str, ...]
    """The field, with the blocks around it."""
    detail: str
    """By kind: the fork, the message that lacks the field, the placeholder, or what is wrong."""


class LayerRecord(NamedTuple):
    offset: int
    fields: Fields
    remarks: list[Remark]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
