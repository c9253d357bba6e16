"""What a diff reports."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from netloupe.analysis.diff.measurements import LayerAccuracy, Run
from netloupe.analysis.diff.pairs import ValuePair
from netloupe.errors import printable
from netloupe.model import Node, Shape
from netloupe.model.text import format_value, plural

ChangeKind = Literal["op", "attribute", "shape", "dtype", "weights", "wiring"]
Verdict = Literal["same", "different", "unchecked"]
UncomparedPart = Literal["settings", "weights", "settings and weights", "ranges"]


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


class IncomparableError(Exception):
    """Weights or settings can't be brought into a common form. The message is the reason."""


def setting_change(name: str, left: object, right: object) -> Iterator[Change]:
    """Yields a change if the two values of a setting differ, and nothing otherwise."""
    if not _agree(left, right):
        yield Change("attribute", name, *("none" if side is None else format_value(side) for side in (left, right)))


def _agree(left: object, right: object) -> bool:
    """Whether two settings are equal. Fractions get a tolerance, since one such as 1/6 may be stored as float16."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(_agree, left, right))
    if isinstance(left, int | float) and isinstance(right, int | float) and (left % 1 or right % 1):
        return math.isclose(left, right, rel_tol=1e-3) or repr(left) == repr(right)
    return left == right


class WeightComparison(NamedTuple):
    """The result of comparing two weights, after folding and dequantising."""

    name: str
    left_dtype: str
    right_dtype: str
    max_difference: float
    snr: float
    """The power of the left weight over the power of the difference, in decibels; infinite if they are equal."""
    tolerance: float
    """The largest difference that rounding to the weights' storage types explains."""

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
    """Why a part of the match was not compared. That part may differ although no change is listed."""
    uncompared_part: UncomparedPart = "weights"
    """Which part was not compared. It is "ranges" only if all else was compared; running the models checks ranges."""
    inputs: Sequence[ValuePair] = ()
    """The values that the layers read, where they have counterparts in the other model."""
    outputs: Sequence[ValuePair] = ()
    """The values that the layers write for other layers, where they have counterparts in the other model."""
    accuracy: LayerAccuracy | None = None
    """The measurements from running the models. `None` without a run, and for a match without outputs."""


class Movement(NamedTuple):
    """A tensor whose values differ between two checkpoints."""

    name: str
    relative: float
    """The norm of the difference over the left tensor's norm. Infinite if the left is all zeros, or a value is NaN."""
    comparison: WeightComparison
    match: Match

    @property
    def is_from_zero(self) -> bool:
        return math.isinf(self.relative) and math.isfinite(self.comparison.max_difference)

    @property
    def amount(self) -> str:
        """`relative` as text for a report, such as "17.1%" or "from zero"."""
        if math.isfinite(self.relative):
            return f"{100 * self.relative:.3g}%" if self.relative < 9.995 else f"×{self.relative:.3g}"
        return "from zero" if self.is_from_zero else "not finite"


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """The result of comparing two models.

    It is false only if the verdict is "same", so that `if diff(a, b)` never lets an unchecked model pass.
    """

    matches: Sequence[Match]
    """The matched layers, in the order of the left model."""
    removed: Sequence[Node]
    added: Sequence[Node]
    first: Match | None = None
    """Where the models first diverge. For a layer that was removed or added, the other side is empty."""
    seen_through: Sequence[Node] = field(default=())
    """Unpaired layers of either model that only copy, convert or rearrange data, and so are not differences."""
    inputs: Sequence[ValuePair] = ()
    outputs: Sequence[ValuePair] = ()
    input_shapes: tuple[Mapping[str, Shape], Mapping[str, Shape]] = ({}, {})
    """For each model, by input name: the shapes at which it was compared, where they are not the declared ones."""
    notes: Sequence[str] = ()
    """The assumptions that were made about sizes and layouts, as sentences."""
    run: Run | None = None
    moved: Sequence[Movement] = ()
    """For two checkpoints: the tensors whose values differ, with the largest relative change first."""

    @property
    def changed(self) -> list[Match]:
        return [match for match in self.matches if match.changes]

    @property
    def unchecked(self) -> list[Match]:
        """The matches that were not fully compared."""
        return [match for match in self.matches if match.uncompared]

    @property
    def verdict(self) -> Verdict:
        if self.removed or self.added or self.changed or (self.run and self.run.has_failed):
            return "different"
        return "unchecked" if self.unchecked or (self.run and not self.run.has_passed) else "same"

    def __bool__(self) -> bool:
        return self.verdict != "same"

    def __repr__(self) -> str:
        counts = f"{len(self.changed):,} changed, {len(self.removed):,} removed, {len(self.added):,} added"
        return f"Diff({self.verdict}: {plural(len(self.matches), 'pair')}, {counts}, {len(self.unchecked):,} unchecked)"
