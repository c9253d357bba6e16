"""Finding the bytes of a layer's weights, in its own table or in the weight file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe import budget
from netloupe.catalog import Role
from netloupe.formats.mnn.external import WeightFiles
from netloupe.model import Code, Details, RawData, Shape, Tensor
from netloupe.model.dtypes import bit_width
from netloupe.model.shape import element_count
from netloupe.storage import Source
from netloupe.wire.flatbuffers import Table

_MAX_PARTS = 8


class Part(NamedTuple):
    """The bytes of one weight. `size` is in bytes, and is known even if the weight file is missing."""

    size: int
    source: Source | None


class Store:
    """Finds the weights of one layer, and collects what is wrong with them."""

    def __init__(self, layer: str, files: WeightFiles, path: str) -> None:
        self.layer = layer
        self._files = files
        self._path = path
        self.fault: tuple[Code, str, Details] | None = None

    def place(self, table: Table, slot: int) -> Sequence[int]:
        """An offset in the weight file and the sizes of the parts there; empty if the weights are in the table."""
        return table.numbers(slot, "q") if 1 < table.count(slot) <= _MAX_PARTS else ()

    def part(self, table: Table | None, slot: int, width: int, place: Sequence[int] = (), position: int = 0) -> Part:
        """A vector of elements of `width` bytes, or else the part at this position of `place`."""
        if table and (source := table.blob(slot, width)) and source.size:
            return Part(source.size, source)
        if not 0 < position < len(place) or not place[position]:
            return Part(0, None)
        return Part(max(place[position], 0), self._files.part(self._path, self.layer, place, position))

    def tensor(self, label: str, part: Part, dtype: str, role: Role, shape: Shape | None = None) -> Tensor:
        """A part as a tensor: a vector of all its elements, unless a `shape` is given."""
        count = part.size * 8 // (bit_width(dtype) or 8)
        budget.spend(budget.TENSOR)
        tensor = Tensor(label, (count,) if shape is None else shape, dtype, role=role)
        if part.size and count < (needed := element_count(tensor.shape) or 0):
            details: Details = {"tensor": label, "value": count, "expected": needed}
            self.report("weight-shape", f"its {label} has {count:,} values, but needs {needed:,}", details)
        elif part.source:
            tensor.data = RawData(part.source, dtype)
        return tensor

    def report(self, code: Code, message: str, details: Details | None = None) -> None:
        self.fault = self.fault or (code, message, details or {})

    def reject_file(self) -> None:
        self._files.reject(self._path, self.layer)
