"""The requests behind the two panes of a diff. Pairs hold the left model's item, then the right one's."""

from __future__ import annotations

from typing import Literal

from netloupe.render.folding import Folds
from netloupe.viewer.protocol.common import Address, Fact, Message

Verdict = Literal["changed", "removed", "added", "fused", "same", "ignored"]
"""A layer without a counterpart is "ignored" if it only copies, converts or lays out data."""


class Pane(Message):
    model: str
    graph: int
    folds: Folds | None


class Row(Message):
    """Layers that do the same job, or one that has no counterpart."""

    verdict: Verdict
    graphs: tuple[int | None, int | None]
    nodes: tuple[list[int], list[int]]
    names: tuple[str, str]
    ops: tuple[str, str]
    changes: list[str]
    """The names of what has changed."""


class ComparisonOverview(Message):
    sides: tuple[Pane, Pane]
    rows: list[Row]
    first: int | None
    """The row at which the two models first part."""
    summary: list[Fact]


class RowId(Address):
    row: int


class MatchedLayer(Message):
    name: str
    op: str
    colour: str
    facts: list[Fact]


class ChangeRow(Message):
    kind: str
    name: str
    left: str
    right: str
    detail: str


class WeightRow(Message):
    """Figures are text, since JSON has no infinity."""

    name: str
    types: tuple[str, str]
    difference: str
    tolerance: str
    snr: str
    is_changed: bool


class MatchDetails(Message):
    layers: tuple[list[MatchedLayer], list[MatchedLayer]]
    changes: list[ChangeRow]
    weights: list[WeightRow]
    uncompared: str
    """Why the weights' values were not compared."""
