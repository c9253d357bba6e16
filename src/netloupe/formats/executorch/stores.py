"""Where the bytes of a program's constants and delegates are: in its FlatBuffer, in its segments, or in .ptd files."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TypeVar

from netloupe import budget
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.executorch.segments import Region, SegmentedFile, inline_region
from netloupe.formats.executorch.tensor_files import Companions
from netloupe.formats.executorch.values import TensorInfo
from netloupe.formats.tflite.problems import Problems
from netloupe.formats.weights_only import cut_short
from netloupe.model import Details, Finding, Tensor
from netloupe.storage import Source
from netloupe.wire.flatbuffers import Table

T = TypeVar("T")


class Stores:
    def __init__(self, file: SegmentedFile, context: Context) -> None:
        root, self._file = file.root, file
        self.problems = Problems()
        self.group_scales: dict[Tensor, Tensor] = {}
        """For each group-quantised weight, the tensor of its scales, which is a large part of its size."""
        self._companions = Companions(context)
        self._inline_constants = root.tables(2, "constant")
        self._inline_delegates = root.tables(3, "delegate")
        self._constants = _offsets(root.table(5))
        self._first_values = [_offsets(table) for table in root.tables(6, "segment of buffers")]
        self._named = {table.string(0): table.scalar(1, "I") for table in root.tables(7, "named block")}
        self._owners: dict[Hashable, Tensor] = {}
        self._cut_off: dict[Source, list[str]] = {}

    def constant(self, name: str, info: TensorInfo) -> Tensor:
        """A constant, or a buffer's initial value. If its bytes are unavailable, a finding says why."""
        budget.spend_on_named(budget.TENSOR, name)
        tensor = Tensor(name, info.layout.sizes, info.layout.dtype)
        try:
            if region := self._locate(f"tensor {name}", info):
                tensor.data = info.layout.data(region)
                self.claim(tensor, region)
        except ModelError as error:
            self.report("constant", error)
        return tensor

    def _locate(self, what: str, info: TensorInfo) -> Region | None:
        start, region = 0, None
        if info.is_external:
            region = self._companions.find(info.name, info.layout)
        elif info.place or self._constants[1]:
            store = self._item(self._first_values, info.mutable_segment, what) if info.place else self._constants
            region, start = self._file.segment(store[0], what), self._item(store[1], info.buffer, what)
        else:
            region = inline_region(self._item(self._inline_constants, info.buffer, what), 0)
            region = region or Region(self._file.source, 0, 0)
        return region and region.part(start, info.layout.nbytes, what)

    def _item(self, items: Sequence[T], index: int, what: str) -> T:
        if index >= len(items):
            raise self._file.root.buffer.damaged(what, f"is in block {index:,} of {len(items):,}")
        return items[index]

    def named(self, key: str) -> Region | None:
        """A block that a delegate asks for by its name."""
        if key in self._named:
            return self._file.segment(self._named[key], f"block {key[:64]}")
        return self._companions.find(key)

    def compiled(self, delegate: Table) -> Region:
        """The data that a back end has compiled from its part of the program."""
        reference = delegate.table(1)
        index = reference.scalar(1, "I") if reference else 0
        if reference and reference.scalar(0, "b"):
            return self._file.segment(index, delegate.what)
        region = inline_region(self._item(self._inline_delegates, index, delegate.what), 0)
        return region or Region(self._file.source, 0, 0)

    def claim(self, tensor: Tensor, region: Region) -> None:
        """Record where a tensor's values are. The exporter stores equal tensors once, so they count once."""
        if region.is_cut_off:
            self._cut_off.setdefault(region.file, []).append(tensor.name)
        owner = self._owners.setdefault((region, tensor.size), tensor)
        tensor.base = None if owner is tensor else owner

    def report(self, cause: str, error: ModelError) -> None:
        """Turn the fault of one part into a finding, so that the rest can be shown."""
        if isinstance(error, LimitError):
            raise error
        self.problems.add(cause, "error", "damaged-file", str(error))

    def findings(self) -> list[Finding]:
        source, needed = self._file.source, self._file.stated_size
        findings = [finding for file, names in self._cut_off.items() for finding in cut_short(file, names)]
        if needed > source.size and source not in self._cut_off:
            message = f"{source.name}: ends at byte {source.size:,} of {needed:,}. Is its download complete?"
            details: Details = {"value": source.size, "minimum": needed, "unit": "bytes"}
            findings.append(Finding("error", "weight-file-short", message, details=details))
        return [*findings, *self._companions.findings(), *self.problems.findings()]


def _offsets(table: Table | None) -> tuple[int, tuple[int, ...]]:
    """A segment's index, and where each tensor starts in it."""
    return (table.scalar(0, "I"), table.numbers(1, "Q")) if table else (0, ())
