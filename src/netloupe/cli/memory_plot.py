"""The part of `info` that plots activation memory in execution order, and lists the tensors alive at the peak."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import click

from netloupe.analysis.memory import Timeline, plot
from netloupe.analysis.shown_costs import ShownTotals, ranked_at
from netloupe.cli import terminal
from netloupe.cli.terminal import Column
from netloupe.errors import printable
from netloupe.model import Graph, format_shape
from netloupe.model.text import format_bytes, plural

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_LINES = 2
_LABELS = 13
_WIDEST_PLOT = 120
_WIDEST_COLUMN = 4
_MAX_VALUES = 5
_MAX_JSON_POINTS = 1000
_MAX_JSON_VALUES = 100


def show_memory(graph: Graph, shown: ShownTotals | None) -> None:
    peak = shown and shown.timeline.peak.node
    if not shown or not peak or len(graph.nodes) == 1 or not plot.is_worth_plotting(shown.timeline):
        return
    timeline, sizes = shown.timeline, ranked_at(graph)
    terminal.heading("Activation memory" + ", for one sample" * shown.for_one_sample)
    if sizes:
        terminal.paragraph(f"At {sizes}:", indent=2)
    _show_plot(timeline, peak.index, printable(peak.name or peak.op))
    if unknown := plot.unknown_values(timeline):
        terminal.paragraph(f"{plural(unknown, 'value')} of unknown size would add to this.", "  ? ", "yellow", indent=4)
    _show_alive(graph, timeline, peak.index)


def _show_plot(timeline: Timeline, peak: int, name: str) -> None:
    room = min(terminal.width() - _LABELS - 1, _WIDEST_PLOT)
    columns = plot.columns(timeline, room)
    wide = min(room // len(columns), _WIDEST_COLUMN)
    heights = [math.ceil(column.nbytes * 8 * _LINES / timeline.peak.nbytes) for column in columns]
    top = "≥ " * (not timeline.peak.is_complete) + format_bytes(timeline.peak.nbytes)
    for line, label in zip(reversed(range(_LINES)), (top, "0"), strict=True):
        bars = "".join(_EIGHTHS[max(0, min(8, height - 8 * line))] * wide for height in heights).rstrip()
        click.echo(f"{terminal.style(label.rjust(_LABELS - 1), dim=True)}  {terminal.style(bars, 'blue')}")
    if not timeline.peak.is_complete:
        marks = "".join(" ?"[not column.is_complete] * wide for column in columns).rstrip()
        click.echo(" " * (_LABELS + 1) + terminal.style(marks, "yellow"))
    place = [column.step for column in columns].index(peak) * wide + (wide - 1) // 2
    caption = _caption(place, room, name, f"layer {peak + 1:,} of {len(timeline.alive):,}")
    click.echo(" " * (_LABELS + 1) + caption)


def _caption(place: int, room: int, name: str, position: str) -> str:
    """The line under the plot: an arrow at the peak, with the layer's name on whichever side it fits."""
    before, after = place - 1, room - place - 2
    space = max(before, after)
    text = f"{terminal.shorten(name, space - len(position) - 2)}, {position}" if space > len(position) + 12 else name
    text = terminal.shorten(text, space)
    cells = terminal.cell_count(text)
    return f"{' ' * place}▲ {text}" if cells <= after else f"{' ' * (before - cells)}{text} ▲"


def _show_alive(graph: Graph, timeline: Timeline, peak: int) -> None:
    alive = timeline.alive_at(peak)
    terminal.heading("Alive at the peak")
    columns = [
        Column("", least=12),
        Column("", least=16, colour="cyan"),
        Column(""),
        Column("", True),
        Column("", True),
    ]
    rows: list[Sequence[str]] = [
        (
            buffer.value.name,
            format_shape(plot.plotted_shape(graph, buffer)),
            buffer.dtype or "",
            *_amount(size, timeline),
        )
        for buffer, size in alive[:_MAX_VALUES]
    ]
    if rest := [size for _, size in alive[_MAX_VALUES:]]:
        total = None if None in rest else sum(filter(None, rest))
        rows.append((f"and {len(rest):,} more", "", "", *_amount(total, timeline)))
    terminal.table(columns, rows, 2)


def _amount(size: int | None, timeline: Timeline) -> tuple[str, str]:
    has_share = size is not None and timeline.peak.is_complete
    return format_bytes(size), f"{(size or 0) / timeline.peak.nbytes:.1%}" if has_share else ""


def memory_record(graph: Graph, shown: ShownTotals | None) -> dict[str, Any] | None:
    """The memory plot as JSON. A byte count that is only a lower bound is `None`."""
    if shown is None:
        return None
    timeline, sized = shown.timeline, graph.sample_costs()
    peak = timeline.peak.node if timeline.peak.is_complete else None
    points = plot.columns(timeline, _MAX_JSON_POINTS)
    alive = [
        {
            "name": buffer.value.name,
            "shape": plot.plotted_shape(graph, buffer),
            "dtype": buffer.dtype,
            "bytes": size,
            "first_layer": buffer.first,
            "last_layer": buffer.last,
        }
        for buffer, size in (timeline.alive_at(peak.index)[:_MAX_JSON_VALUES] if peak else ())
    ]
    return {
        "dims": dict.fromkeys(sized.batch, 1) | dict(sized.typical) if sized else {},
        "layers": [point.step for point in points],
        "bytes": [point.nbytes if point.is_complete else None for point in points],
        "peak_layer": peak.index if peak else None,
        "alive_at_peak": alive if timeline.peak.is_complete else None,
    }
