"""Making names unique by numbering those that repeat."""

from __future__ import annotations


class UniqueNames:
    def __init__(self, separator: str = "_", first: int = 1) -> None:
        """`first` is the number that a name gets when it is asked for a second time."""
        self._separator, self._first = separator, first
        self._next: dict[str, int] = {}
        """For each name that is taken, the number to try next."""

    def take(self, preferred: str) -> str:
        name = preferred
        while name in self._next:
            name = f"{preferred}{self._separator}{self._next[preferred]}"
            self._next[preferred] += 1
        self._next[name] = self._first
        return name
