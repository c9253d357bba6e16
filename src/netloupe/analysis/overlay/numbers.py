"""Numbers as people in any country write them, with a decimal point or comma and thousands separators."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_QUANTITY = re.compile(r"([-+]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9.,])?(?:[eE][-+]?[0-9]+)?)\s*([A-Za-zμ%]{0,6})")
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_MISSING = re.compile(r"|[-–—=:]+|n/?a|nan|null|none|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
# 1,234,567, or as in India 12,34,567.
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9](?:[0-9]{0,2}(?:,[0-9]{3})+|[0-9]?(?:,[0-9]{2})+,[0-9]{3})"),
    ".": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+"),
}
OTHER_MARK = {".": ",", ",": "."}


class Quantity(NamedTuple):
    digits: str
    unit: str

    def value(self, decimal_mark: str) -> float:
        """The number, read with this decimal mark. NaN if the digits are not valid with it."""
        if self.digits.isdigit():
            return float(self.digits)
        whole, _, fraction = re.sub(r"['’\s]", "", self.digits).partition(decimal_mark)
        separator = OTHER_MARK[decimal_mark]
        if _GROUPED[separator].fullmatch(whole):
            whole = whole.replace(separator, "")
        try:
            return math.nan if separator in whole else float(f"{whole}.{fraction}" if fraction else whole)
        except ValueError:
            return math.nan


def parse_quantity(cell: str) -> Quantity | None:
    """The number in a cell and the unit after it, if that is all that it holds."""
    if _PLAIN.fullmatch(cell):  # a fast path for most cells
        return Quantity(cell, "")
    match = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-"))
    quantity = Quantity(match[1], match[2]) if match else None
    return quantity if quantity and not all(math.isnan(quantity.value(mark)) for mark in ".,") else None


def is_missing(cell: str) -> bool:
    """Whether a cell says that it has no number: empty, a dash, n/a, or a spreadsheet's error such as #DIV/0!."""
    return _MISSING.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    return not is_missing(cell) and parse_quantity(cell) is None


def proven_mark(quantities: Iterable[Quantity]) -> str | None:
    """The decimal mark of the first number that can be read only one way, such as 0,25 or 1,250,000."""
    for quantity in quantities:
        possible = [mark for mark in ".," if not math.isnan(quantity.value(mark))]
        if len(possible) == 1:
            return possible[0]
    return None


def customary_mark(quantities: Iterable[Quantity], delimiter: str) -> str | None:
    """The decimal mark for ambiguous numbers such as 1,250; `None` if neither is safe to assume."""
    if delimiter == ",":
        return "."
    # Spreadsheets separate cells with semicolons where the decimal mark is a comma.
    mark = "," if delimiter == ";" else "."
    # A program that prints three decimals prints them for every number, so 930 beside 1.250 suggests thousands.
    is_uniform = all(mark in quantity.digits or quantity.digits == "0" for quantity in quantities)
    return mark if is_uniform else None
