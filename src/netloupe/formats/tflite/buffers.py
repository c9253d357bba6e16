"""Where a tensor's bytes are: in the FlatBuffer, after it, or in another file."""

from __future__ import annotations

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.tflite.problems import Problems
from netloupe.storage import Source
from netloupe.wire.flatbuffers import Table


def inline_or_appended(table: Table, data_slot: int, offset_slot: int) -> Source | None:
    """The bytes of a buffer. A FlatBuffer is limited to 2 GB, so larger models append them and give offset and size."""
    offset = table.scalar(offset_slot, "Q")
    if offset > 1:  # 1 is the placeholder for an empty buffer
        return table.buffer.source.slice(offset, table.scalar(offset_slot + 1, "Q"), table.what)
    return table.blob(data_slot)


class Buffers:
    def __init__(self, root: Table, context: Context, problems: Problems) -> None:
        self._buffers = root.tables(4, "buffer")
        self._file_names = [group.string(0) for group in root.tables(8, "external buffer group")]
        self._external = {table.scalar(0, "I"): table for table in root.tables(9, "external buffer")}
        self._files: dict[str, Source | None] = {}
        self._context = context
        self._problems = problems

    def read(self, index: int, owner: str) -> Source | None:
        """The bytes of a buffer; `None` for an empty buffer, which is what tensors without values have."""
        if index == 0:
            return None
        if index >= len(self._buffers):
            raise ModelError(f"{self._context.name}: {owner} is in buffer {index:,} of {len(self._buffers):,}")
        self._buffers[index].what = owner
        source = inline_or_appended(self._buffers[index], 0, 1)
        return source if source and source.size else None

    def read_external(self, number: int, owner: str) -> Source | None:
        """The bytes of a buffer in another file. If they are unavailable, this reports a finding and returns `None`."""
        table = self._external.get(number)
        if table is None or (group := table.scalar(1, "I")) >= len(self._file_names):
            raise ModelError(f"{self._context.name}: {owner} is in external buffer {number:,}, which is not listed")
        if (packing := table.string(4)) not in ("", "unpacked"):
            self._problems.add("packing", "warning", "unknown-field", f"{owner} has the unknown packing {packing}")
            return None
        name = self._file_names[group]
        if name not in self._files:
            named = self._context.weights if len(self._file_names) == 1 else None
            self._files[name] = named or self._context.companion(name)
        file = self._files[name]
        if file is None:
            message = f"{owner} is in {name or 'another file'}, which is not in or below the model's folder"
            self._problems.add("external", "warning", "weights-missing", message)
        return file and file.slice(table.scalar(2, "Q"), table.scalar(3, "Q"), owner)
