"""The one font that everything is measured and drawn in. It has no kerning: a width is a sum of advances."""

from __future__ import annotations

import functools
import unicodedata
from pathlib import Path

import msgspec

from netloupe.errors import printable

FAMILY = "Netloupe Sans"
FOLDER = Path(__file__).with_name("fonts")
REGULAR = FOLDER / "NetloupeSans-Regular.ttf"
BOLD = FOLDER / "NetloupeSans-SemiBold.ttf"
"""Its weight is 600."""


class _Advances(msgspec.Struct):
    regular: dict[str, int]
    bold: dict[str, int]


@functools.cache
def advances(bold: bool) -> dict[str, int]:
    """By character, in thousandths of the font's size."""
    table = msgspec.json.decode((FOLDER / "advances.json").read_bytes(), type=_Advances)
    return table.bold if bold else table.regular


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    """Exact for the font's own characters, and an estimate for those that another font must supply."""
    known = advances(bold)
    try:
        return sum(map(known.__getitem__, text)) * size / 1000
    except KeyError:
        return sum(known.get(character) or _estimate(character) for character in text) * size / 1000


def _estimate(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 1000 if unicodedata.east_asian_width(character) in "WF" else 680


def shortened(text: str, most: int) -> str:
    """One printable line of at most `most` characters. The middle goes, since names differ at both ends."""
    text = printable(text if len(text) <= 2 * most else text[:most] + text[-most:])
    if len(text) <= most:
        return text
    head = (most - 1) * 2 // 5
    return f"{text[:head]}…{text[head + 1 - most :]}"
