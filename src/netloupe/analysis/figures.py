"""A total that may be only a lower bound, and one that may be a formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from netloupe.model.text import UNKNOWN


class Sum(NamedTuple):
    """A total of what is known: a lower bound unless it is complete."""

    value: int
    is_complete: bool


def sum_known(figures: Sequence[int | None]) -> Sum:
    return Sum(sum(filter(None, figures)), None not in figures)


class Figure(NamedTuple):
    """A number or a formula. It is a lower bound unless it is complete."""

    value: int
    """The number, or the formula's value at typical sizes, which is used to rank layers and is never displayed."""
    is_complete: bool
    formula: str = ""

    @property
    def number(self) -> int | None:
        return self.value if self.is_complete and not self.formula else None

    def text(self, unit: Callable[[int], str]) -> str:
        text = self.formula or unit(self.value)
        return text if self.is_complete else f"≥ {text}" if self.formula or self.value else UNKNOWN
