"""What an overlay holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from netloupe.errors import InputError
from netloupe.model.text import format_bytes, format_count, list_some

Combine = Literal["sum", "max", "min"]


class ColumnError(InputError):
    """A column of an overlay file can't be read. `columns` is as in `Overlay`, so that another can be offered."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


class Overlay(Struct, frozen=True):
    title: str
    numbers: list[float | None]
    """By the node's index; `None` where it has no number."""
    unit: str = ""
    """It follows the number, except that "count" and "bytes" get a prefix such as M."""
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
        digits = f"{number:,.0f}" if 1000 <= abs(number) < 1e9 else f"{number:.3g}"
        return f"{digits} {self.unit}".rstrip()

    @property
    def warning(self) -> str | None:
        """One line about the unmatched names, if there are any."""
        count = len(self.unmatched)
        if not count:
            return None
        subject = "1 name matches" if count == 1 else f"{count:,} names match"
        return f"{subject} no layer: {list_some(self.unmatched, 5)}"
