"""Splitting CSV and its relatives into rows, whichever delimiter they use."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Container
from itertools import pairwise
from typing import NamedTuple

from netloupe.analysis.overlay.numbers import is_missing, parse_quantity

_DELIMITERS = "\t;,| "
_SAMPLE_LINES = 200
_UNIT = re.compile(r"[nuµμm]?s|%")
_BRACKETED = re.compile(r"[(\[]\S+[)\]]")


class Row(NamedTuple):
    place: int
    """The row's line number, or its position in a JSON list, counted from 1."""
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def detect_delimiter(text: str, names: Container[str]) -> str:
    """The delimiter under which most lines have a layer's name and a number."""

    def score(delimiter: str) -> tuple[int, int, int]:
        both = named = numbered = 0
        for _, cells in _rows(sample, delimiter):
            if len(cells) > 1:
                layers = [cell for cell in cells if cell in names]
                numbers = [cell for cell in cells if parse_quantity(cell)]
                both += bool(layers and numbers) and len({*layers, *numbers}) > 1
                named += bool(layers)
                numbered += bool(numbers)
        return both, named, numbered

    sample = "\n".join(text.lstrip().split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])
    return max(_DELIMITERS, key=score)


def split_rows(text: str, delimiter: str) -> list[Row]:
    """The rows that hold anything, with their cells stripped."""
    rows = _rows(text, delimiter)
    if delimiter == "|" and _is_framed(text):
        return [Row(place, cells if cells[0] else cells[1:]) for place, cells in rows]
    if delimiter == " ":
        return _spaced_rows(rows, text.split("\n"))
    return _without_alignment_tabs(rows) if delimiter == "\t" else rows


def _rows(text: str, delimiter: str) -> list[Row]:
    lines = io.StringIO(text.replace("\0", ""))
    reader = csv.reader((line.strip(" ") for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    return [row for row in rows if not all(map(is_missing, row.cells)) and not row.cell(0).startswith("# ")]


def _is_framed(text: str) -> bool:
    """Whether the rows begin with a vertical bar, as in a Markdown table."""
    return all(line.lstrip().startswith("|") for line in text.split("\n") if "|" in line)


def _spaced_rows(rows: list[Row], lines: list[str]) -> list[Row]:
    """Join what single spaces have split: a unit and its number or header, and the words of an aligned header."""
    joined = []
    for place, cells in rows:
        merged: list[str] = []
        for before, cell in pairwise(["", *filter(None, cells)]):
            if merged and (_BRACKETED.fullmatch(cell) or (_UNIT.fullmatch(cell) and parse_quantity(before))):
                merged[-1] += f" {cell}"
            else:
                merged.append(cell)
        joined.append(Row(place, merged))
    for index, (row, below) in enumerate(pairwise(joined)):
        if len(row.cells) > len(below.cells) > 1 and not any(map(parse_quantity, row.cells)):
            aligned = re.split(" {2,}", lines[row.place - 1].strip())
            if len(aligned) == len(below.cells):
                joined[index] = Row(row.place, aligned)
    return joined


def _without_alignment_tabs(rows: list[Row]) -> list[Row]:
    """Drop empty cells if all rows have as many values, but in different columns."""
    layouts = {tuple(column for column, cell in enumerate(row.cells) if cell) for row in rows}
    layouts = {layout for layout in layouts if len(layout) > 1}
    is_aligned = len(layouts) > 1 and len(set(map(len, layouts))) == 1 and len({layout[0] for layout in layouts}) == 1
    # A spreadsheet gives every row the same number of cells, and its empty ones count.
    if is_aligned and len({len(row.cells) for row in rows if len(row.cells) > 1}) > 1:
        return [Row(place, list(filter(None, cells))) for place, cells in rows]
    return rows
