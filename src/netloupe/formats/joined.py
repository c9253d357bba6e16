"""Several files that are read as one."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from netloupe.storage import Source


class JoinedSource(Source):
    """The concatenation of several sources, under the name of the first."""

    __slots__ = ("_parts", "_starts")

    def __init__(self, parts: Sequence[Source]) -> None:
        self._parts = parts
        self._starts = [0, *accumulate(part.size for part in parts)]
        super().__init__(parts[0].name, self._starts[-1])

    def fetch(self, offset: int, length: int) -> bytes:
        pieces, end = [], offset + length
        while offset < end:
            index = bisect_right(self._starts, offset) - 1
            taken = min(end, self._starts[index + 1]) - offset
            pieces.append(self._parts[index].fetch(offset - self._starts[index], taken))
            offset += taken
        return b"".join(pieces)
