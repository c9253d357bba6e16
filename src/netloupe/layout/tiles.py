"""Coordinates stored as repeats of a few patterns. 100,000 layers have a million coordinates, but few patterns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import overload


class Tiles(Sequence[float]):
    """The numbers of `patterns[picks[0]]` plus `offsets[0]`, then those of the next pick plus its offset, and so on.

    They are expanded when one is first read. The viewer reads none: it sends the tiles to the page.
    """

    def __init__(self, patterns: Sequence[Sequence[float]], picks: Sequence[int], offsets: Sequence[float]) -> None:
        self.patterns = patterns
        self.picks = picks
        self.offsets = offsets

    @classmethod
    def of(cls, numbers: Sequence[float]) -> Tiles:
        return numbers if isinstance(numbers, cls) else cls([numbers], [0], [0.0])

    @cached_property
    def numbers(self) -> list[float]:
        tiles = zip(self.picks, self.offsets, strict=True)
        return [number + offset for pick, offset in tiles for number in self.patterns[pick]]

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[float]:
        return iter(self.numbers)

    @overload
    def __getitem__(self, index: int) -> float: ...
    @overload
    def __getitem__(self, index: slice) -> list[float]: ...
    def __getitem__(self, index: int | slice) -> float | list[float]:
        return self.numbers[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tiles) and self.numbers == other.numbers

    __hash__ = None  # type: ignore[assignment]
