"""Runs a model by converting it to ONNX, at the sizes of the given arrays."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from netloupe.convert.deferred import DeferredModel
from netloupe.convert.faults import errors_by_layer
from netloupe.convert.model import assemble, explaining_protobuf
from netloupe.convert.part import Part
from netloupe.convert.refusal import refusal
from netloupe.convert.sizes import NOT_TENSORS, require_input_ranks
from netloupe.errors import RunError
from netloupe.inference import semantics_of
from netloupe.model import Model, Node, Value
from netloupe.model.facts import Table
from netloupe.ops import Lowered
from netloupe.running.backend import Backend, Given, Program, Timed
from netloupe.running.onnx_writing import OnnxWriter, from_carrier, to_carrier
from netloupe.running.sizes import SizedTables

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class ConvertedBackend(Backend):
    def __init__(self, model: Model, folder: Path) -> None:
        super().__init__(model, folder)
        self._tables = SizedTables(model)
        self._writer = OnnxWriter(folder)
        self._has_batch = semantics_of(model).has_batch
        self._tried: tuple[Table[Lowered], Mapping[Node, str]] | None = None

    @functools.cached_property
    def _faults(self) -> Mapping[Node, str]:
        """The layers in which `check` finds errors. The session looks for missing weights itself."""
        graph = self.model.graph
        return errors_by_layer(self.model, Part(graph, (), graph.inputs, (), graph.nodes, is_whole=True))

    def note_inputs(self, sample: Given) -> None:
        self._tables.for_inputs(sample)

    def obstacles(self, sample: Given | None) -> Mapping[Node, str]:
        """Finds the layers that can't be converted, by a trial conversion of the whole graph that reads no weights."""
        graph, table = self.model.graph, self._tables.for_inputs(sample)
        if self._tried is None or self._tried[0] is not table:
            facts = {value: table.facts[value] for value in graph.inputs}
            inputs = [v for v, fact in facts.items() if fact.shape is not None and fact.dtype not in NOT_TENSORS]
            nodes = [node for node in graph.nodes if not node.outputs or not facts.keys() >= set(node.outputs)]
            with explaining_protobuf(self.model):
                whole = Part(graph, (), inputs, (), nodes, True)
                _, refused = assemble(self.model, whole, table, self._faults, is_for_run=True)
            self._tried = table, {node: f"it can't be converted to ONNX: {error}" for node, error in refused.items()}
        return self._tried[1]

    def prepare(self, part: Part, given: Given) -> Program:
        return self.prepare_timed(part, given).program

    def prepare_timed(self, part: Part, given: Given) -> Timed:
        model, table = self.model, self._tables.for_part(given)
        require_input_ranks(model, part, table)
        faults = {node: self._faults[node] for node in part.nodes if node in self._faults}
        with explaining_protobuf(model):
            assembled, refused = assemble(model, part, table, faults, is_for_run=True)
            if assembled is None:
                causes = " ".join(refusal(model.name, part, table, refused, ()).causes)
                raise RunError(f"{model.name}: runs only through conversion to ONNX, which fails at {causes}")
            layers = model.graph.nodes
            layer_of = {node.name or "": layers[node.meta["layer"]] for node in assembled.graph if "layer" in node.meta}
            settings = self._writer.write(DeferredModel.of(assembled), part.outputs)
        return Timed(Program(settings, part.inputs, self._encode, self._decode), layer_of=layer_of)

    def _encode(self, value: Value, array: Array) -> Array:
        """Converts an array for the ONNX model, adding a batch axis if the original format has none."""
        return to_carrier(value, array if self._has_batch else array[None])

    def _decode(self, value: Value, array: Array) -> Array:
        return from_carrier(value, array if self._has_batch else array.reshape(array.shape[1:]))
