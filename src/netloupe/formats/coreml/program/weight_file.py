"""A program's weight.bin: a header, and for each tensor a record that points to its bytes."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from netloupe import advice, limits
from netloupe.errors import ModelError
from netloupe.formats import Context, detection
from netloupe.storage import Source
from netloupe.storage.folder import confined_parts

if TYPE_CHECKING:
    from netloupe.formats.coreml.program.problems import Problems
    from netloupe.formats.coreml.reading import Reading
    from netloupe.model import Details

_VERSION = 2
_RECORD = struct.Struct("<IIQQ")
_RECORD_BYTES = 64
_MARK = 0xDEADBEEF
_MAX_PRECHECKED_BYTES = 4 * limits.MIB
"""Largest packed or remote file whose scattered records are all checked up front.

In larger ones, each is checked on use.
"""


class _Blob(Source):
    """The bytes of one tensor."""

    __slots__ = ("_file", "_record", "_start", "_tensor")

    def __init__(self, file: Source, record: int, size: int, tensor: str) -> None:
        super().__init__(file.name, size)
        self._file, self._record, self._tensor = file, record, tensor
        self._start: int | None = None

    def locate(self) -> int:
        if self._start is None:
            mark, _, size, start = _RECORD.unpack(self._file.read(self._record, _RECORD.size, self._tensor))
            if mark != _MARK or size != self.size:
                found = f"has {size:,} bytes" if mark == _MARK else "has no record of a tensor"
                cause = f"{found} at byte {self._record:,}, where {self._tensor} needs {self.size:,} bytes"
                raise ModelError(f"{self.name}: {cause}. Is it the weight file of another model?")
            self._file.require(start, size, self._tensor)
            self._start = start
        return self._start

    def fetch(self, offset: int, length: int) -> bytes:
        return self._file.read(self.locate() + offset, length, self._tensor)


class WeightFiles:
    """Opens a program's weight files. Each file gets at most one finding."""

    def __init__(self, reading: Reading, problems: Problems) -> None:
        self._reading = reading
        self._problems = problems
        self._files: dict[str, Source | None] = {}

    def locate(self, file_name: str, record: int, size: int, tensor: str) -> Source | None:
        """The `size` bytes of the tensor whose record is at the offset `record`."""
        if file_name not in self._files:
            self._files[file_name] = self._open(file_name)
        file = self._files[file_name]
        if file is None:
            return None
        if (end := record + _RECORD_BYTES + size) > file.size:
            cause = f"ends at byte {file.size:,}, but tensor {tensor} needs {size:,} bytes from byte {end - size:,}"
            details: Details = {"tensor": tensor, "value": file.size, "minimum": end, "unit": "bytes"}
            message = f"{file.name}: {cause}. Is it cut short, or another model's?"
            self._problems.add(file_name, "error", "weight-file-short", message, details=details)
            return None
        blob = _Blob(file, record, size, f"tensor {tensor}")
        try:
            if file.local_file or file.size <= _MAX_PRECHECKED_BYTES:
                blob.locate()
        except ModelError as error:
            self._problems.add(file_name, "error", "weight-file-mismatch", str(error), details={"tensor": tensor})
            return None
        return blob

    def _open(self, file_name: str) -> Source | None:
        file, path = self._reading.companion(file_name), file_name.removeprefix("@model_path/")
        if file is None and confined_parts(path):
            message = f"{path:.200}: this file of weights is not beside {self._reading.name}. {advice.NAME_WEIGHTS}"
            self._problems.add("missing file", "warning", "weights-missing", message)
        elif file is None:
            message = f"{path:.200}: weights are read only in or below the model's folder. {advice.NAME_WEIGHTS}"
            self._problems.add("outside file", "warning", "companion-ignored", message)
        elif file.size >= 8 and (version := int.from_bytes(file.read(4, 4), "little")) != _VERSION:
            cause = (
                detection.failed_download(Context(file)) or f"byte 4: states the version {version:,}, not {_VERSION}"
            )
            self._problems.add(file_name, "error", "weight-file-damaged", f"{file.name}: {cause}")
            return None
        return file
