"""What an overlay holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from netloupe.errors import InputError
from netloupe.model.text import format_bytes, format_count, list_some

Combine = Literal["sum", "max", "min"]
Reason = Literal["added", "untraced", "unknown"]

RATE_UNIT = "MACs/s"
REASONS: Mapping[Reason, str] = {
    "added": "added by the runtime",
    "untraced": "not traced to a layer",
    "unknown": "unknown names",
}


class ColumnError(InputError):
    """A column of an overlay file can't be read. `columns` is as in `Overlay`, so that another can be offered."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


class UnmatchedTime(Struct, frozen=True):
    name: str
    time: float
    reason: Reason


class Timing(Struct, frozen=True):
    """The extra data of an overlay whose numbers are times. Layers are identified by their index."""

    source: str
    """The profiler, and the statistic taken over its runs. Empty for a plain table."""
    leads: list[int | None]
    """For each layer, the layer that carries its time: itself, or one that it is fused with. `None` if untimed."""
    rates: list[float | None] = []
    """For each layer, its MACs a second, together with the layers that are fused with it."""
    typical_rate: float | None = None
    slow: list[int] = []
    """The layers that are slow for their MACs, the longest first."""
    unmatched: list[UnmatchedTime] = []
    unmatched_time: float = 0
    notes: list[str] = []
    sizes: dict[str, tuple[int, ...]] = {}
    """The measured input shapes, where they differ from the model's."""


class Overlay(Struct, frozen=True):
    title: str
    numbers: list[float | None]
    """The number of each node, by index; `None` where it has none."""
    unit: str = ""
    """The unit that is written after a number. "count" and "bytes" instead select a prefix such as M."""
    combine: Combine = "sum"
    low_is_hot: bool = False
    unmatched: list[str] = []
    """The names in the user's file that belong to no layer."""
    unknown: int = 0
    """How many layers have no number because it can't be worked out. Sums are then lower bounds."""
    columns: list[str] = []
    """The file's columns of numbers, each by its header or else its number from 1. Empty if there is no choice."""
    column: str = ""
    """The column that was read, named in the same way. Empty if the numbers are not from a table."""
    timing: Timing | None = None

    def of_nodes(self, kept: Sequence[int]) -> Overlay:
        """The overlay for a graph that has only the `kept` nodes."""
        timing, places = self.timing, {index: place for place, index in enumerate(kept)}
        if timing:
            leads = [None if (lead := timing.leads[index]) is None else places.get(lead) for index in kept]
            slow = [places[index] for index in timing.slow if index in places]
            timing = replace(timing, leads=leads, rates=[timing.rates[index] for index in kept], slow=slow)
        return replace(self, numbers=[self.numbers[index] for index in kept], timing=timing)

    @property
    def total(self) -> float:
        """The sum of all numbers, including time that belongs to no layer."""
        return sum(filter(None, self.numbers)) + (self.timing.unmatched_time if self.timing else 0)

    def combined(self, nodes: Iterable[int]) -> float | None:
        """The number of a stacked card or a folded group, from the indices of its nodes."""
        numbers = [number for index in nodes if (number := self.numbers[index]) is not None]
        if not numbers:
            return None
        return sum(numbers) if self.combine == "sum" else max(numbers) if self.combine == "max" else min(numbers)

    def format(self, number: float) -> str:
        if self.unit == "count":
            return format_count(round(number))
        if self.unit == "bytes":
            return format_bytes(round(number))
        if self.unit == RATE_UNIT:
            return f"{format_count(round(number))} {RATE_UNIT}"
        digits = f"{number:,.0f}" if 1000 <= abs(number) < 1e9 else f"{number:.3g}"
        return f"{digits} {self.unit}".rstrip()

    @property
    def warning(self) -> str | None:
        """One line about the unmatched names, if there are any."""
        count = len(self.unmatched)
        if not count:
            return None
        if self.timing and self.timing.source:
            return self._unmatched_time(self.timing)
        subject = "1 name matches" if count == 1 else f"{count:,} names match"
        return f"{subject} no layer: {list_some(self.unmatched, 5)}"

    def _unmatched_time(self, timing: Timing) -> str:
        parts = []
        for reason, words in REASONS.items():
            if lost := [each for each in timing.unmatched if each.reason == reason]:
                names = list_some([each.name[:60] for each in lost], 2)
                own = "" if len(lost) == len(timing.unmatched) else f"{self.format(sum(each.time for each in lost))} "
                parts.append(f"{own}{words} ({names})")
        share = f" ({timing.unmatched_time / self.total:.1%})" if self.total else ""
        return f"{self.format(timing.unmatched_time)}{share} matches no layer: {'; '.join(parts)}"
