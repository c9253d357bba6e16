"""What a diff reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from netloupe.errors import printable
from netloupe.model import Node
from netloupe.model.text import plural

ChangeKind = Literal["op", "attribute", "shape", "dtype", "weights", "wiring"]


class Change(NamedTuple):
    kind: ChangeKind
    name: str
    """What has changed: "stride", "bias", "input 2"…"""
    left: str
    right: str
    detail: str = ""

    def __str__(self) -> str:
        sides = f"{self.left} → {self.right}" if self.left != self.right else ""
        return printable(f"{self.name}: {'; '.join(filter(None, (sides, self.detail)))}")


class WeightComparison(NamedTuple):
    """Two weights, after folding and dequantising."""

    name: str
    left_dtype: str
    right_dtype: str
    max_difference: float
    snr: float
    """The left weight's power over the difference's, in decibels; infinite if they are equal."""
    tolerance: float
    """The largest difference that their storage explains."""

    @property
    def is_changed(self) -> bool:
        return not self.max_difference <= self.tolerance


@dataclass(frozen=True, eq=False)
class Match:
    """Layers that do the same job. A graph input has no layer in some formats, so one side may be empty."""

    left: Sequence[Node]
    right: Sequence[Node]
    changes: Sequence[Change] = ()
    weights: Sequence[WeightComparison] = ()
    uncompared: str = ""
    """Why its weights' values were not compared."""


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """True if there is any difference."""

    matches: Sequence[Match]
    removed: Sequence[Node]
    added: Sequence[Node]
    first: Match | None = None
    """Where the two first really part. For a layer that was removed or added, the other side is empty."""
    seen_through: Sequence[Node] = field(default=())
    """Layers of either model without a counterpart that only copy, convert or lay out data."""

    @property
    def changed(self) -> list[Match]:
        return [match for match in self.matches if match.changes]

    def __bool__(self) -> bool:
        return bool(self.removed or self.added or self.changed)

    def __repr__(self) -> str:
        counts = f"{len(self.changed):,} changed, {len(self.removed):,} removed, {len(self.added):,} added"
        return f"Diff({plural(len(self.matches), 'pair')}, {counts})"
