"""The fonts that ship with netloupe. All text is measured in one, without kerning: a width is a sum of advances."""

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
"""The bold font, whose weight is 600."""
EXTENDED_REGULAR = FOLDER / "NetloupeSansExtended-Regular.ttf"
EXTENDED_BOLD = FOLDER / "NetloupeSansExtended-SemiBold.ttf"
"""The extended fonts add Greek, Cyrillic and the rest of Latin, for PNG and PDF. A browser has its own fallbacks."""
CJK = FOLDER / "NetloupeCJK-Regular.ttf"
"""The common characters of Chinese, Japanese and Korean, also for PNG and PDF."""


class _Advances(msgspec.Struct):
    regular: dict[str, int]
    bold: dict[str, int]


@functools.cache
def advances(bold: bool) -> dict[str, int]:
    """The width of each character, in thousandths of the font's size."""
    table = msgspec.json.decode((FOLDER / "advances.json").read_bytes(), type=_Advances)
    return table.bold if bold else table.regular


def is_shipped(character: str) -> bool:
    """Whether the extended font or the CJK font has this character."""
    return character in advances(False) or character in _shipped_characters()


@functools.cache
def _shipped_characters() -> frozenset[str]:
    return frozenset((FOLDER / "characters.txt").read_text(encoding="utf-8"))


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    """The width of a text: exact for the font's own characters, and estimated for those from a fallback font."""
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
    """One printable line of at most `most` characters. The middle is cut, since names differ at both ends."""
    text = printable(text if len(text) <= 2 * most else text[:most] + text[-most:])
    if len(text) <= most:
        return text
    head = (most - 1) * 2 // 5
    return f"{text[:head]}…{text[head + 1 - most :]}"
