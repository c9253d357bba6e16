"""Unique names in the ONNX file. The names of the model's layers and values are kept where possible."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable


class Names:
    def __init__(self, reserved: Iterable[str] = ()) -> None:
        """`reserved` are the model's own names, which no generated name may take."""
        self._reserved = set(reserved)
        self._taken: set[str] = set()
        self._counts = Counter[str]()

    def claim(self, name: str) -> str:
        """Take one of the model's names, or a variant of it if it is already taken."""
        if not name or name in self._taken:
            return self.invent(name or "value")
        self._taken.add(name)
        return name

    def invent(self, stem: str) -> str:
        name = stem
        while name in self._taken or name in self._reserved:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
