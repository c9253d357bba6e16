"""Preparing a model for ncnn. The runtime trusts its files and its inputs, so both are checked first."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from netloupe import advice
from netloupe.catalog import kinds
from netloupe.convert.faults import missing_weights
from netloupe.convert.part import Part
from netloupe.errors import RunError
from netloupe.formats.ncnn.blobs import AXES
from netloupe.model import Model, Node, Value, format_shape
from netloupe.model.dtypes import numpy_dtype
from netloupe.model.facts import Table
from netloupe.ops import Lowered
from netloupe.running.backend import Backend, Given, Library, Program, Timed, pieces_of
from netloupe.running.sizes import SizedTables

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_MISREAD = ("outdated-format", "runtime-rejects")


class NcnnBackend(Backend):
    library = Library("ncnn", "ncnn", "ncnn_runtime")

    def __init__(self, model: Model, folder: Path) -> None:
        super().__init__(model, folder)
        self._tables = SizedTables(model)
        self._is_binary = model.version.startswith("binary")

    @staticmethod
    def reason_to_convert(model: Model) -> str:
        """Prefers conversion for a faulty model: ncnn loads all or nothing, but conversion can run up to the fault."""
        for node in model.graph.nodes:
            if node.operator is None or node.operator.id is None:
                return f"ncnn has no layer {node.op}"
        if missing_weights(model, model.graph.nodes):
            return "weights are missing"
        for finding in model.findings:
            if finding.code in _MISREAD and finding.severity != "info":
                return f"today's ncnn would refuse or misread the file: {finding.message.rstrip('.')}"
        return ""

    def note_inputs(self, sample: Given) -> None:
        self._tables.for_inputs(sample)

    def obstacles(self, sample: Given | None) -> Mapping[Node, str]:
        return self._errors(self._tables.for_inputs(sample))

    def _errors(self, table: Table[Lowered]) -> dict[Node, str]:
        """The layers with errors. With wrong sizes, ncnn would read out of bounds and return nonsense."""
        findings = [finding for finding in (*self.model.findings, *table.findings) if finding.severity == "error"]
        if general := next((finding for finding in findings if finding.node is None), None):
            raise RunError(f"{self.model.name}: is not run, since it has an error: {general.message}")
        return {finding.node: finding.message for finding in findings if finding.node}

    def prepare(self, part: Part, given: Given) -> Program:
        for value, array in given.items():
            if array.ndim not in AXES or not array.size:
                cause = f"{value.name} can't be {format_shape(array.shape)}: a blob has 1 to 4 axes, none of them empty"
                raise RunError(f"{self.model.name}: {cause}.")
        errors = self._errors(self._tables.for_part(given))
        if node := next((node for node in part.nodes if node in errors), None):
            raise RunError(f"{self.model.name}: layer {node.name} ({node.op}) can't be run: {errors[node]}")
        ports = {"inputs": list(map(self._blob, part.inputs)), "outputs": list(map(self._blob, part.outputs))}
        return Program({**self._files, "is_binary": self._is_binary, **ports}, part.inputs, _encode, self._decode)

    def prepare_timed(self, part: Part, given: Given) -> Timed:
        program = self.prepare(part, given)
        layers = [node for node in part.nodes if node.outputs and given.keys().isdisjoint(node.outputs)]
        outputs = [self._blob(node.outputs[0]) for node in layers]
        return Timed(program._replace(settings={**program.settings, "outputs": outputs}), layers)

    @functools.cached_property
    def _files(self) -> dict[str, str]:
        files = {"structure": self.model.source, "weights": self.model.weight_source}
        for name, source in files.items():
            with (self.folder / name).open("wb") as file:
                file.writelines(pieces_of(source) if source else ())
        return {name: name for name in files}

    def _decode(self, value: Value, array: Array) -> Array:
        if not array.size:
            if not (value.producer and value.producer.kind in kinds.DETECTION):
                raise RunError(f"{self.model.name}: ncnn gives no result for {value.name}. {advice.TRY_CHECK}")
            return array.reshape(0, *(dim for dim in (value.shape or ())[1:] if isinstance(dim, int)))
        dtype = numpy_dtype(value.dtype or array.dtype.name)
        return array.view(dtype) if dtype.itemsize == array.itemsize else array.astype(dtype)

    def _blob(self, value: Value) -> tuple[int, int]:
        """A value as (layer's position in the file, output index). A binary file's layers are named by position."""
        node = value.producer
        assert node is not None
        return int(node.name) if self._is_binary else node.index, node.outputs.index(value)


def _encode(_: Value, array: Array) -> Array:
    """Passes bfloat16 off as float16, since an ncnn blob records only the size of its elements."""
    return array.view(np.float16) if array.dtype.name == "bfloat16" else array
