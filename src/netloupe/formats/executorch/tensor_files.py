""".ptd files, which hold weights by name: opened alone, or as a program's companions."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.detection import failed_download
from netloupe.formats.executorch.detect import TENSOR_FILE
from netloupe.formats.executorch.layouts import Layout, read_layout
from netloupe.formats.executorch.segments import Region, SegmentedFile
from netloupe.formats.weights_only import cut_short, weights_model
from netloupe.model import Finding, Model, Tensor
from netloupe.model.text import list_some, plural
from netloupe.storage import Source

_DEFAULT_NAME = "_default_external_constant.ptd"
"""The exporter's default name for the file."""


class Entry(NamedTuple):
    region: Region
    layout: Layout | None
    """The tensor's layout; `None` for a delegate's weight, whose shape only the program knows."""


def read_entries(source: Source) -> dict[str, Entry]:
    file = SegmentedFile(source, 1)
    limits.TENSORS.check(file.root.count(2), source.name)
    entries = {}
    for table in file.root.tables(2, "tensor"):
        region, stated = file.segment(table.scalar(1, "I"), table.what), table.table(2)
        layout = read_layout(stated, 1) if stated else None
        entries[table.string(0)] = Entry(region.part(0, layout.nbytes, table.what) if layout else region, layout)
    return entries


def read_alone(context: Context) -> Model:
    entries = read_entries(context.source)
    tensors = []
    for name, (region, layout) in entries.items():
        tensors.append(Tensor(name, layout.sizes, layout.dtype, layout.data(region)) if layout else Tensor(name, None))
        tensors[-1].stated_bytes = region.size
    findings = cut_short(context.source, [name for name, entry in entries.items() if entry.region.is_cut_off])
    if count := sum(entry.layout is None for entry in entries.values()):
        message = f"it holds {plural(count, 'tensor')} of a delegate as bare bytes. Open its .pte file to see them."
        findings.append(Finding("info", "weights-missing", message, details={"count": count, "total": len(entries)}))
    return weights_model("executorch", context.name, tensors, version="tensor file", findings=findings)


class Companions:
    """Finds weights in the .ptd files beside a program. The program does not name those files, so all are searched."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._own_name = f"{context.stem('.pte')}.ptd"
        self._faults: list[str] = []
        self._missing: dict[str, None] = {}
        self._ambiguous_files: dict[str, None] = {}
        """The names of files that have a weight of the same name and shape."""

    @cached_property
    def _files(self) -> dict[Source, dict[str, Entry]]:
        context = self._context
        if context.weights:
            return {context.weights: self._read(context.weights)}
        names = context.neighbours(".ptd") or (self._own_name, _DEFAULT_NAME)  # a web folder can't be listed
        return {source: self._read(source) for name in names if (source := context.folder.open(name))}

    def _read(self, source: Source) -> dict[str, Entry]:
        try:
            if source.head(8)[4:] == TENSOR_FILE:
                return read_entries(source)
            self._faults.append(f"{source.name}: {failed_download(Context(source)) or 'is not a .ptd file.'}")
        except LimitError:
            raise
        except ModelError as error:
            self._faults.append(str(error))
        return {}

    def find(self, key: str, layout: Layout | None = None) -> Region | None:
        """Find a weight. Without a `layout`, the key is a hash of the bytes, so any file that has it will do."""
        budget.spend(len(self._files))
        found = [
            entry.region
            for entries in self._files.values()
            if (entry := entries.get(key)) and (layout is None or entry.layout in (None, layout))
        ]
        found = [region for region in found if region.file.name == self._own_name] or found
        if not found or (layout and len(found) > 1):
            self._missing[key] = None
            self._ambiguous_files |= dict.fromkeys(region.file.name for region in found)
            return None
        if found[0].file not in self._context.companions:
            self._context.companions.append(found[0].file)
        return found[0]

    def findings(self) -> list[Finding]:
        if not self._missing:
            return []
        weights = f"{plural(len(self._missing), 'weight')} ({list_some([key[:64] for key in self._missing])})"
        details = {"count": len(self._missing)}
        if self._faults:
            return [Finding("error", "weight-file-damaged", f"{self._faults[0]} It may hold {weights}.", None, details)]
        if self._ambiguous_files:
            files = list_some(list(self._ambiguous_files))
            cause = f"each of {files} has values for {weights}. Name one as the weight file."
        elif self._context.weights:
            cause = f"{self._context.weights.name} lacks {weights}, or has other shapes. Is it another model's?"
            return [Finding("error", "weight-file-mismatch", cause, details=details)]
        else:
            cause = f"it keeps {weights} in a .ptd file, and none beside it has them. Put it there, or name it."
        return [Finding("warning", "weights-missing", cause, details=details)]
