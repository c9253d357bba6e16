"""Names and numbers from a table, as people and spreadsheets in any country write it."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

_DELIMITERS = "\t;,| "
_SAMPLE = 200
_BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_QUANTITY = re.compile(r"([-+]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9.,])?(?:[eE][-+]?[0-9]+)?)\s*([A-Za-zµ%]{0,6})")
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}(?:%s[0-9]{3})+"


class Row(NamedTuple):
    place: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""


class Readings(NamedTuple):
    entries: list[tuple[str, float]]
    title: str = ""
    unit: str = ""


def read_delimited(text: str, names: Container[str]) -> Readings:
    """The delimiter is the one under which most lines have a layer's name and a number."""

    def score(delimiter: str) -> tuple[int, int]:
        rows = [row for row in _split(sample, delimiter) if len(row.cells) > 1]
        numeric = [row for row in rows if any(_QUANTITY.fullmatch(cell.strip()) for cell in row.cells)]
        return sum(any(cell.strip() in names for cell in row.cells) for row in rows), len(numeric)

    text = re.sub(r'\A"?sep=."?\n', "\n", text)
    sample = "\n".join(text.lstrip().split("\n", _SAMPLE)[:_SAMPLE])
    delimiter = max(_DELIMITERS, key=score)
    rows = _split(text, delimiter)
    if delimiter == ",":
        for row in rows:
            if len(rows[0].cells) == 2 and row.cell(2).isdigit():
                raise ValueError(
                    f"line {row.place}: has a column too many. Put numbers with a decimal comma in quotes."
                )
    return read_rows(rows, names, "line", prefers_decimal_comma=delimiter != ",")


def _split(text: str, delimiter: str) -> list[Row]:
    lines = io.StringIO(text.replace("\0", ""))
    reader = csv.reader((line.strip(" ") for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    return [row for row in rows if "".join(row.cells).strip() and not row.cell(0).startswith("# ")]


def read_rows(rows: Sequence[Row], names: Container[str], noun: str, prefers_decimal_comma: bool = False) -> Readings:
    """Names come from the column with most layers' names, and numbers from the next column that has any."""
    sample = rows[:_SAMPLE]
    columns = range(max((len(row.cells) for row in sample), default=0))
    name_column = max(columns, key=lambda column: _naming(sample, column, names), default=0)
    others = [*columns[name_column + 1 :], *columns[:name_column]]
    column = next((column for column in others if _is_numeric(sample, column)), None)
    if column is None:
        return Readings([])
    filled = [row for row in rows if row.cell(column).lower() not in _BLANKS]
    title = "" if _QUANTITY.fullmatch(filled[0].cell(column)) else filled.pop(0).cell(column)
    quantities = [_QUANTITY.fullmatch(row.cell(column)) for row in filled]
    mark = _decimal_mark([quantity[1] for quantity in quantities if quantity], prefers_decimal_comma)
    unit = next((quantity[2] for quantity in quantities if quantity and quantity[2]), "")
    entries = []
    for row, quantity in zip(filled, quantities, strict=True):
        number = _number(quantity[1], mark) if quantity else math.nan
        if not quantity or not math.isfinite(number):
            raise ValueError(f"{noun} {row.place}: {row.cell(column)[:40]!r} is not a number")
        if quantity[2] not in (unit, ""):
            raise ValueError(f"{noun} {row.place}: is in {quantity[2]}, but others are in {unit}. Use one unit.")
        entries.append((row.cell(name_column), number))
    if titled := re.fullmatch(r"(.*\S)\s*[(\[](\S{1,6})[)\]]", title):
        title, unit = titled[1], unit or titled[2]
    return Readings(entries, title, unit)


def _naming(rows: Sequence[Row], column: int, names: Container[str]) -> tuple[int, bool]:
    """Layers may be named by numbers, so a column of words wins a tie."""
    return sum(row.cell(column) in names for row in rows), not _is_numeric(rows, column)


def _is_numeric(rows: Sequence[Row], column: int) -> bool:
    cells = [row.cell(column) for row in rows if row.cell(column).lower() not in _BLANKS]
    numeric = sum(bool(_QUANTITY.fullmatch(cell)) for cell in cells)
    return numeric > 0 and 2 * numeric >= len(cells) - 1


def _decimal_mark(numbers: Sequence[str], prefers_comma: bool) -> str:
    """One number that can be read only one way decides for its whole column."""
    for number in numbers:
        if "," in number and "." in number:
            return max(",.", key=number.rfind)
        for mark, other in (",.", ".,"):
            if number.count(mark) > 1:
                return other
            if mark in number and not re.fullmatch(_THOUSANDS % re.escape(mark), number):
                return mark
    return "," if prefers_comma and any("," in number for number in numbers) else "."


def _number(text: str, mark: str) -> float:
    whole, _, fraction = re.sub(r"['’\s]", "", text).partition(mark)
    grouping = "." if mark == "," else ","
    if re.fullmatch(_THOUSANDS % re.escape(grouping), whole):
        whole = whole.replace(grouping, "")
    try:
        return math.nan if grouping in whole else float(f"{whole}.{fraction}" if fraction else whole)
    except ValueError:
        return math.nan
