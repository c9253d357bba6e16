"""Finding the names, the header and the columns of numbers among a table's rows."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from netloupe.analysis.overlay.delimited import Row
from netloupe.analysis.overlay.numbers import is_missing, is_text, parse_quantity

_NAME_HEADER = re.compile(r"(layer|node|op|operator)?[ _]?(name)?s?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand |sub)?totals?|sum):?", re.IGNORECASE)
_TITLE_AND_UNIT = re.compile(r"(.*\S)\s*[(\[](\S{1,6})[)\]]")


class Table(NamedTuple):
    header: Row
    """The header row. It has no cells if the table has no header."""
    rows: list[Row]
    """The rows below the header that have a name, except totals."""
    name_column: int
    columns: dict[str, int]
    """The index of each column of numbers, by its header, or else by its number counted from 1."""

    def default_column(self) -> str:
        """The first column of numbers after the names, or else the first of all."""
        return min(self.columns, key=lambda label: self.columns[label] < self.name_column)

    def find_column(self, choice: str) -> str | None:
        """The key in `columns` for a header in any case, with or without its unit, or for a column's number."""
        wanted = choice.strip().casefold()
        for found in (
            [label for label in self.columns if label.casefold() == wanted],
            [label for label in self.columns if title_and_unit(label)[0].casefold() == wanted],
            [label for label, index in self.columns.items() if str(index + 1) == wanted],
        ):
            if len(found) == 1:
                return found[0]
        return None


def title_and_unit(header: str) -> tuple[str, str]:
    """The two parts of a header such as Time (ms)."""
    match = _TITLE_AND_UNIT.fullmatch(unicodedata.normalize("NFKC", header)) if len(header) < 200 else None
    return (match[1], match[2]) if match else (header, "")


def find_table(rows: Sequence[Row], names: Container[str], header: Row | None = None, is_spaced: bool = False) -> Table:
    """Finds the table among a file's rows. Titles and notes above the header are left out.

    `header` is for a file that states it apart from its rows. `is_spaced` says that spaces separate the cells.
    """
    name_column = _name_column(rows, names)
    layer_rows = [row for row in rows if _is_layer_row(row, name_column, names)]
    numeric = _numeric_columns(layer_rows or rows, name_column)
    if header is None:
        above = [row for row in rows if layer_rows and row.place < layer_rows[0].place]
        header = _header(above, name_column, numeric)
    if is_spaced and all(len(row.cells) != len(header.cells) for row in layer_rows):
        header = Row(header.place, [])  # its words can't be assigned to columns
    body = [row for row in rows if row.place > header.place and row.cell(name_column) and row.cells != header.cells]
    body = [row for row in body if (name := row.cell(name_column)) in names or not _TOTAL.fullmatch(name)]
    return Table(header, body, name_column, _labels(header, numeric))


def _name_column(rows: Sequence[Row], names: Container[str]) -> int:
    """The column that names most layers. Layers may be named by numbers, so the one with more words wins a tie."""
    named = Counter(column for row in rows for column, cell in enumerate(row.cells) if cell in names)
    most = max(named.values(), default=0)
    tied = {column for column, count in named.items() if count == most}
    if len(tied) == 1:
        return tied.pop()
    words = Counter(column for row in rows for column, cell in enumerate(row.cells) if is_text(cell))
    return max(sorted(tied or words), key=lambda column: words[column], default=0)


def _is_layer_row(row: Row, name_column: int, names: Container[str]) -> bool:
    name = row.cell(name_column)
    if name not in names or sum(map(bool, row.cells)) < 2:
        return False
    return not _NAME_HEADER.fullmatch(name) or any(map(parse_quantity, row.cells))  # a layer may be called "layer"


def _numeric_columns(rows: Sequence[Row], name_column: int) -> list[int]:
    """The columns with at least as many numbers as words."""
    numbers: Counter[int] = Counter()
    words: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row.cells):
            if column != name_column and not is_missing(cell):
                (numbers if parse_quantity(cell) else words)[column] += 1
    return sorted(column for column, count in numbers.items() if count >= words[column])


def _header(above: Sequence[Row], name_column: int, numeric: Sequence[int]) -> Row:
    """The header: the last row above the layers that has words over the numbers, or a word such as "layer"."""
    columns = set(numeric)
    for index in reversed(range(len(above))):
        row, name = above[index], above[index].cell(name_column)
        has_words = any(is_text(cell) for column, cell in enumerate(row.cells) if column in columns)
        if has_words or (name and _NAME_HEADER.fullmatch(name)):
            upper = above[index - 1] if index else None
            if upper and not name and _is_header_of_units(upper, row, name_column):
                return _with_units(upper, row)
            return row
    return Row(0, [])


def _is_header_of_units(header: Row, units: Row, name_column: int) -> bool:
    pairs = [(header.cell(column), unit) for column, unit in enumerate(units.cells) if unit]
    return bool(header.cell(name_column)) and all(is_text(title) and len(unit) <= 8 for title, unit in pairs)


def _with_units(header: Row, units: Row) -> Row:
    pairs = ((title, units.cell(column).strip("()[]")) for column, title in enumerate(header.cells))
    cells = [title if is_missing(unit) or title_and_unit(title)[1] else f"{title} ({unit})" for title, unit in pairs]
    return Row(units.place, cells)


def _labels(header: Row, numeric: Sequence[int]) -> dict[str, int]:
    """Labels each column of numbers by its header, or by its number if the header is empty or repeated."""
    titles = {column: header.cell(column) for column in numeric}
    uses = Counter(title.casefold() for title in titles.values())
    labels = {title if title and uses[title.casefold()] == 1 else str(at + 1): at for at, title in titles.items()}
    return labels if len(labels) == len(numeric) else {str(column + 1): column for column in numeric}
