"""Terminal output: paragraphs and tables that fit the width, with control characters in a model's text escaped."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import click

from netloupe.errors import printable
from netloupe.model import Finding

T = TypeVar("T")

SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}

_GAP = "  "
_EIGHTHS = " ▏▎▍▌▋▊▉"
_PROGRESS_DELAY_SECONDS = 0.5


def width() -> int:
    """The terminal's width in columns. It is 80 in a pipe, unless COLUMNS says otherwise."""
    return max(40, shutil.get_terminal_size((80, 24)).columns)


def style(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    if os.environ.get("NO_COLOR") or not (colour or bold or dim):
        return text
    return click.style(text, fg=colour, bold=bold or None, dim=dim or None)


def heading(text: str, *, space: bool = True) -> None:
    click.echo("\n" * space + style(shorten(printable(text), width()), bold=True))


def paragraph(text: str, label: str = "", colour: str | None = None, *, indent: int = 0, err: bool = False) -> None:
    """Print wrapped text with a hanging indent, after a label that is padded to `indent`."""
    label = shorten(printable(label), width() // 2).ljust(indent)
    first, *rest = _wrap(printable(text), width() - cell_count(label), width() - indent) or [""]
    styled = style(label, colour, dim=colour is None) if label.strip() else label
    click.echo("\n".join([styled + first, *(" " * indent + line for line in rest)]).rstrip(), err=err)


def _wrap(text: str, first_room: int, room: int) -> list[str]:
    if cell_count(text) > len(text):  # textwrap counts characters, and these may each take two cells
        first_room, room = first_room // 2, room // 2
    lead = " " * (room - first_room)
    return [line.lstrip() for line in textwrap.wrap(text, room, initial_indent=lead, break_on_hyphens=False)]


def show_finding(finding: Finding, *, err: bool = False) -> None:
    text = str(finding).removeprefix(finding.severity).lstrip()
    paragraph(text, finding.severity, SEVERITY_COLOURS[finding.severity], indent=9, err=err)


def bar(share: float, length: int = 12) -> str:
    whole, rest = divmod(round(max(0.0, min(share, 1.0)) * length * 8), 8)
    return ("█" * whole + _EIGHTHS[rest]).rstrip()


def cell_count(text: str) -> int:
    """The text's width in terminal cells. Wide characters take two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shorten(text: str, room: int) -> str:
    """Shorten text to `room` cells by cutting out the middle, since names tend to differ at their ends."""
    kept = room - 1
    shortened = text
    while cell_count(shortened) > room and kept >= 0:
        kept = min(kept, len(text) - 1)
        shortened = f"{text[: kept // 3]}…{text[len(text) - (kept - kept // 3) :]}"
        kept -= 1
    return shortened


class Column(NamedTuple):
    title: str
    is_number: bool = False
    least: int | None = None
    """The column's minimum width, or `None` if it must not shrink."""
    colour: str | None = None


def table(columns: Sequence[Column], rows: Iterable[Sequence[str]], indent: int = 0) -> None:
    """Print a table. This does not use rich, whose tables take minutes for 100,000 rows."""
    texts = [[printable(cell) for cell in row] for row in rows]
    widths = [max([len(column.title), *(cell_count(row[i]) for row in texts)]) for i, column in enumerate(columns)]
    room = width() - indent - len(_GAP) * (len(columns) - 1)
    widths = [min(have, room) for have in widths]
    while sum(widths) > room:
        slack = [0 if c.least is None else have - c.least for c, have in zip(columns, widths, strict=True)]
        widest = slack.index(max(slack)) if max(slack) > 0 else widths.index(max(widths))
        widths[widest] -= 1

    def line(cells: Sequence[str], is_title: bool = False) -> str:
        parts = []
        for cell, column, room in zip(cells, columns, widths, strict=True):
            text = shorten(cell, room)
            padding = " " * (room - cell_count(text))
            text = style(text, None if is_title else column.colour, dim=is_title) if text else ""
            parts.append(padding + text if column.is_number else text + padding)
        return (" " * indent + _GAP.join(parts)).rstrip()

    titles = [line([column.title for column in columns], True)] if any(column.title for column in columns) else []
    if lines := [*titles, *map(line, texts)]:
        click.echo("\n".join(lines))


def with_progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """Yield the items, with a progress bar on a terminal's stderr if that takes a while."""
    remaining = iter(items)
    start = time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if sys.stderr.isatty() and time.monotonic() - start > _PROGRESS_DELAY_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
                task = progress.add_task(description, total=total, completed=done)
                for later in remaining:
                    yield later
                    progress.advance(task)
