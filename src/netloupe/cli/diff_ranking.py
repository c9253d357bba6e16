"""The terminal table of the tensors that changed most between two models."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.analysis.diff.result import Movement
from netloupe.cli import terminal
from netloupe.cli.diff_text import show_rest
from netloupe.cli.terminal import Column


def show_ranking(moved: Sequence[Movement], most: int | None) -> None:
    terminal.heading("Moved most")
    shown = moved[:most]
    largest = max((each.relative for each in shown if math.isfinite(each.relative)), default=0) or 1
    columns = [Column("Tensor", least=20), Column("Change", True), Column("Largest", True), Column("", colour="blue")]
    rows = [
        (
            each.name,
            each.amount,
            f"{each.comparison.max_difference:.3g}",
            terminal.bar(each.relative / largest if math.isfinite(each.relative) else 0),
        )
        for each in shown
    ]
    terminal.table(columns, rows, 2)
    show_rest(len(moved), most)
