"""Finding the weights' bytes in `model.params`, and saying so where they are missing."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from netloupe.errors import ModelError
from netloupe.formats import Context, detection
from netloupe.formats.dlc.records import PARAMS, PARAMS_BIN, Record, Records
from netloupe.model import Details, Finding
from netloupe.storage import Source
from netloupe.wire.flatbuffers import FlatBuffer, Table

T = TypeVar("T")

Blobs = dict[str, Source | None]
"""The bytes of each tensor, by name. `None` means that they are missing, which has been reported."""


def read_params(records: Records, parse: Callable[[Record], T], findings: list[Finding]) -> T | None:
    """The result of `parse` on the weights' record; or `None`, with a finding, if there is no usable record."""
    try:
        source = _open(records, PARAMS, findings)
        record = Record.of(source) if source else None
        if record and record.major != records.graph.major and record.identifier in (b"NETP", b"NR64"):
            message = f"{record.body.name} is of DLC v{record.major}, but the graph of v{records.graph.major}"
            details: Details = {"value": record.major, "expected": records.graph.major}
            findings.append(
                Finding("error", "weight-file-mismatch", f"{message}. Is it another model's?", details=details)
            )
            return None
        return parse(record) if record else None
    except ModelError as error:
        findings.append(Finding("error", "weight-file-damaged", str(error)))
        return None


def _open(records: Records, name: str, findings: list[Finding]) -> Source | None:
    source = records.open(name)
    cause = detection.failed_download(Context(source)) if source else "is missing, so the weights have no values"
    if cause:
        findings.append(Finding("warning", "weights-missing", f"{name} {cause}"))
    return None if cause else source


def index_blobs(record: Record, records: Records, findings: list[Finding]) -> dict[str, Blobs]:
    """Version 4's static tensors and tensor attributes, by graph name."""
    root = record.root(b"NETP", b"NR64")
    buffers = []
    if record.identifier == b"NR64":
        buffers = root.tables(0, "buffer")
        root = FlatBuffer(root.blob(1) or record.body.slice(0, 0)).root()
    locator = _Locator(records, buffers, findings)
    return {
        graph.string(0): dict(map(locator.locate, [*graph.tables(1), *_attribute_blobs(graph)]))
        for graph in root.tables(0, "graph")
    }


def _attribute_blobs(graph: Table) -> list[Table]:
    return [blob for op in graph.tables(2) for blob in op.tables(0)]


class _Locator:
    """Finds a blob's bytes, which are inline, in a numbered 64-bit buffer, or in `model.params.bin`."""

    def __init__(self, records: Records, buffers: list[Table], findings: list[Finding]) -> None:
        self._records = records
        self._buffers = buffers
        self._findings = findings
        self._bin: Source | None = None
        self._has_sought_bin = False
        self._has_failed = False

    def locate(self, blob: Table) -> tuple[str, Source | None]:
        name = blob.string(0)
        blob.what = f"tensor {name}"
        try:
            return name, self._bytes(blob)
        except ModelError as error:
            if not self._has_failed:
                self._findings.append(Finding("error", "weight-file-short", str(error)))
            self._has_failed = True
            return name, None

    def _bytes(self, blob: Table) -> Source | None:
        if span := blob.table(3):
            if not self._has_sought_bin:
                self._has_sought_bin = True
                self._bin = _open(self._records, PARAMS_BIN, self._findings)
            return self._bin and self._bin.slice(span.scalar(0, "Q"), span.scalar(1, "Q"), blob.what)
        empty = blob.buffer.source.slice(0, 0)
        if blob.has(1) or not self._buffers:
            return blob.blob(1) or empty
        index = blob.scalar(2, "Q")
        if index >= len(self._buffers):
            raise ModelError(f"{blob.place} is in buffer {index:,}, but there are only {len(self._buffers):,}")
        self._buffers[index].what = blob.what
        return self._buffers[index].blob(0, wide=True) or empty
