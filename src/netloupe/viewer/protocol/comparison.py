"""The requests behind the two panes of a diff. Pairs hold the left model's item, then the right one's."""

from __future__ import annotations

from typing import Literal

from netloupe.render.folding import Folds
from netloupe.viewer.protocol.common import Address, Fact, Message

Verdict = Literal["changed", "removed", "added", "suspect", "unchecked", "fused", "same", "ignored"]
"""A row's verdict is the first of these that applies. It is "suspect" if it loses more accuracy than its storage types
explain. A layer without a counterpart is "ignored" if it only copies, converts or lays out data.
"""

Decibels = float | Literal["Infinity", "-Infinity"]
"""A ratio in dB. JSON has no infinity, so it is sent as a string that JavaScript's `Number` parses."""


class Pane(Message):
    model: str
    graph: int
    folds: Folds | None


class Ratios(Message):
    """A row's signal-to-noise ratios. One that was not measured is null."""

    accumulated: Decibels | None
    alone: Decibels | None
    is_suspect: bool


class Row(Message):
    """Layers that do the same job, or one that has no counterpart."""

    verdict: Verdict
    graphs: tuple[int | None, int | None]
    nodes: tuple[list[int], list[int]]
    names: tuple[str, str]
    ops: tuple[str, str]
    changes: list[str]
    """The names of what has changed."""
    unchecked: str
    """The part of the match that was not compared, if any, such as "weights" or "settings"."""
    ratios: Ratios | None
    moved: str
    """For two checkpoints, the largest change in any of the row's tensors, such as "12%"."""


class Figures(Message):
    snr: Decibels
    cosine: str
    max_error: str


class OutputRow(Message):
    """An output of the models. It has passed if both `failure` and `unmeasured` are empty."""

    names: tuple[str, str]
    figures: Figures | None
    min_snr: Decibels | None
    failure: str
    unmeasured: str


class RunOverview(Message):
    runtimes: tuple[str, str]
    data: str
    samples: int
    outputs: list[OutputRow]
    ranking: list[int]
    """The rows that lose accuracy, worst first."""
    clean_snr: int
    """The ratio that gets the coldest colour. The hottest is for 0 dB."""


class ComparisonOverview(Message):
    sides: tuple[Pane, Pane]
    rows: list[Row]
    first: int | None
    """The row at which the two models first differ."""
    opening: int | None
    """The row that is selected at first."""
    moved: list[int]
    """The rows whose weights differ between two checkpoints, largest change first."""
    verdict: Literal["same", "different", "unchecked"]
    summary: list[Fact]
    notes: list[str]
    """The assumptions that the diff made, as sentences."""
    run: RunOverview | None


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
    name: str
    types: tuple[str, str]
    difference: str
    tolerance: str
    snr: Decibels
    is_changed: bool


class SharedHistograms(Message):
    """Each side's counts in the same bins, which divide `low` to `high` equally."""

    low: float
    high: float
    counts: tuple[list[int], list[int]]


class AccuracyDetails(Message):
    values: tuple[str, str]
    """The names of the values that were compared."""
    accumulated: Figures | None
    alone: Figures | None
    expected_snr: Decibels | None
    """The ratio that the storage types would explain, for comparison with `alone`."""
    cause: str
    unmeasured: str
    histograms: SharedHistograms | None


class MatchDetails(Message):
    layers: tuple[list[MatchedLayer], list[MatchedLayer]]
    changes: list[ChangeRow]
    weights: list[WeightRow]
    uncompared: str
    """Why a part of the match was not compared."""
    accuracy: AccuracyDetails | None
