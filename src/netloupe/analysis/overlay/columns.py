"""Reading one column of a table as a number for each name."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

from netloupe.analysis.overlay.delimited import Row
from netloupe.analysis.overlay.numbers import (
    OTHER_MARK,
    Quantity,
    customary_mark,
    is_missing,
    parse_quantity,
    proven_mark,
)
from netloupe.analysis.overlay.tables import Table, title_and_unit
from netloupe.model.text import list_some

_MAX_COLUMNS_NAMED = 8


class Readings(NamedTuple):
    entries: list[tuple[str, float]]
    title: str = ""
    unit: str = ""
    column: str = ""
    columns: Sequence[str] = ()


def read_column(table: Table, choice: str | None, names: Container[str], delimiter: str | None) -> Readings:
    """The chosen column, or else the table's default. `delimiter` is `None` for JSON.

    Raises:
        ValueError: There is no such column, or it does not hold plain numbers.
    """
    if not table.columns:
        return Readings([])
    label = table.find_column(choice) if choice else table.default_column()
    if label is None:
        raise ValueError(f"has no column {choice} with numbers. Choose from {_some(list(table.columns))}.")
    column, noun = table.columns[label], "line" if delimiter else "entry"
    quantities = []
    for row in table.rows:
        if quantity := parse_quantity(cell := row.cell(column)):
            quantities.append((row, quantity))
        elif row.cell(table.name_column) in names and not is_missing(cell):
            raise ValueError(f"{noun} {row.place}: {cell[:40]!r} is not a number")
    mark = proven_mark(quantity for _, quantity in quantities) or _assumed_mark(table, label, quantities, delimiter)
    unit = next((quantity.unit for _, quantity in quantities if quantity.unit), "")
    entries = []
    for row, quantity in quantities:
        number = quantity.value(mark)
        if not math.isfinite(number):
            word = "comma" if mark == "," else "point"
            cause = f" with the decimal {word} that others have" if math.isnan(number) else ""
            raise ValueError(f"{noun} {row.place}: {row.cell(column)[:40]!r} is not a number{cause}")
        if quantity.unit not in (unit, ""):
            raise ValueError(f"{noun} {row.place}: is in {quantity.unit}, but others are in {unit}. Use one unit.")
        entries.append((row.cell(table.name_column), number))
    title, header_unit = title_and_unit(table.header.cell(column))
    return Readings(entries, title, unit or header_unit, label, choices_of(table))


def choices_of(table: Table) -> list[str]:
    """The columns to offer: none if there is only one."""
    return list(table.columns) if len(table.columns) > 1 else []


def _assumed_mark(table: Table, label: str, quantities: Sequence[tuple[Row, Quantity]], delimiter: str | None) -> str:
    """The decimal mark of a column whose numbers fit either. It is the customary one; any doubt is an error."""
    doubtful = next(((row, each) for row, each in quantities if each.value(".") != each.value(",")), None)
    if doubtful is None or delimiter is None:
        return "."
    mark = customary_mark((quantity for _, quantity in quantities), delimiter)
    numeric = set(table.columns.values())
    cells = (cell for row in table.rows for column, cell in enumerate(row.cells) if column in numeric)
    if mark and proven_mark(filter(None, map(parse_quantity, cells))) != OTHER_MARK[mark]:
        return mark
    row, quantity = doubtful
    small, large = sorted((quantity.value(mark) for mark in ".,"), key=abs)
    others = [other for other in table.columns if other != label]
    raise ValueError(
        f"line {row.place}: {quantity.digits} could be {large:g} or {small:g}. Save the column without thousands "
        f"separators, or with four decimals if these are fractions"
        + (f". Or choose another column: {_some(others)}." if others else ".")
    )


def refuse_split_numbers(table: Table, names: Container[str], delimiter: str) -> None:
    """Refuse a row that is longer than the others because the delimiter stands inside a number, as in a,1,250."""
    if delimiter not in ", ":
        return
    rows = [row for row in table.rows if row.cell(table.name_column) in names]
    usual = min((row.cells for row in rows), key=len, default=[])
    if delimiter == "," and table.header.cells:
        usual = table.header.cells
    last_filled = max((column for column, cell in enumerate(usual) if cell), default=0)
    for row in rows:
        is_longer = len(row.cells) > len(usual) and any(row.cells[last_filled + 1 :])
        if is_longer and any(map(_is_split_number, row.cells, row.cells[1:])):
            raise ValueError(
                f"line {row.place}: has a column too many. "
                "Put numbers with a decimal comma or thousands separators in quotes."
            )


def _is_split_number(left: str, right: str) -> bool:
    return left.lstrip("+-").isdigit() and right[:1].isdigit()


def _some(labels: Sequence[str]) -> str:
    return list_some([label[:40] for label in labels], _MAX_COLUMNS_NAMED)
