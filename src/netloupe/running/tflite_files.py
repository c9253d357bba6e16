"""Prepares a TFLite file for LiteRT. A part is described by the file's own indices of its layers and tensors."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from netloupe.convert.part import Part
from netloupe.convert.sizes import NOT_TENSORS
from netloupe.errors import RunError
from netloupe.formats import Context
from netloupe.formats.tflite.buffers import Buffers
from netloupe.formats.tflite.problems import Problems
from netloupe.inference import lowering_of
from netloupe.model import Model, Node, Value
from netloupe.running.backend import Backend, Given, Library, Program, Timed, layers_within, pieces_of
from netloupe.storage import Source
from netloupe.wire.flatbuffers import FlatBuffer, Table

_BUILT_IN_CUSTOM = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify")
"""The custom operators that are a part of LiteRT itself."""
_PACKED_TYPES = ("int2", "int4", "uint4", "bfloat16", "float8_e4m3fn", "float8_e5m2")
_UNPACKS = ("dequantize", "densify")
# Field indices in the TFLite schema: of a model, of a subgraph or an operator, and of a signature.
_SUBGRAPHS, _SIGNATURES, _EXTERNAL_BUFFERS = 2, 7, 9
_INPUTS, _OUTPUTS, _OPERATORS = 1, 2, 3
_SIGNATURE_INPUTS, _SIGNATURE_SUBGRAPH = 0, 4


class TfliteBackend(Backend):
    library = Library("LiteRT", "ai_edge_litert", "litert")

    def __init__(self, model: Model, folder: Path) -> None:
        super().__init__(model, folder)
        self._numbers = _tensor_numbers(model)

    @staticmethod
    def reason_to_convert(model: Model) -> str:
        foreign = [node for graph in model.graph.with_bodies() for node in graph.nodes if _refusal(node)]
        if foreign and not any(lowering_of(node).inexact for node in foreign):
            return f"LiteRT has no operator {foreign[0].op}"
        return ""

    def obstacles(self, sample: Given | None) -> Mapping[Node, str]:
        return {node: reason for node in self.model.graph.nodes if (reason := _refusal_within(node))}

    def unreadable(self, value: Value) -> str:
        return f"LiteRT hands out no {value.dtype}" if value.dtype in _PACKED_TYPES else ""

    def prepare(self, part: Part, given: Given) -> Program:
        model = self.model
        for node in part.nodes:
            if reason := _refusal_within(node):
                raise RunError(f"{model.name}: layer {node.name} ({node.op}) can't be run: {reason}.")
        bodies = {graph for node in part.nodes for body in node.subgraphs.values() for graph in body.with_bodies()}
        if model.graphs[0] in bodies:
            raise RunError(f"{model.name}: {model.graph.name} can't be run alone, since it calls the first subgraph.")
        settings = {
            "graph": model.graphs.index(model.graph),
            "bodies": [index for index, graph in enumerate(model.graphs) if graph in bodies] if bodies else [],
            "operators": [node.index for node in part.nodes],
            "inputs": [self._numbers[value] for value in part.inputs],
            "outputs": [self._numbers[value] for value in part.outputs],
        }
        return Program(self._file | settings, part.inputs)

    def prepare_timed(self, part: Part, given: Given) -> Timed:
        """Describes each layer as a model of its own, together with the layers that only unpack its weights."""
        program = self.prepare(part, given)
        unpackers = {node for node in part.nodes if node.kind in _UNPACKS and node.inputs and node.inputs[0].constant}
        unpackers |= {n for n in part.nodes if n.kind in _UNPACKS and n.inputs and n.inputs[0].producer in unpackers}
        layers = [node for node in part.nodes if node not in unpackers and self._runs_alone(node)]
        steps = []
        for node in layers:
            before = [value.producer for value in node.inputs if value.producer and value.producer in unpackers]
            before += [v.producer for each in before for v in each.inputs if v.producer and v.producer in unpackers]
            read = [v for v in dict.fromkeys(node.inputs) if v in self._numbers and v.producer not in unpackers]
            steps.append(
                {
                    "operators": [*sorted({each.index for each in before}), node.index],
                    "inputs": [self._numbers[value] for value in read if not value.absent],
                    "outputs": [self._numbers[value] for value in node.outputs if not value.absent],
                    "bodies": program.settings["bodies"] if node.subgraphs else [],
                }
            )
        return Timed(program._replace(settings={**program.settings, "steps": steps}), layers)

    def _runs_alone(self, node: Node) -> bool:
        """Whether a layer can be timed alone. One that uses variables can't: they live in the whole model."""
        computed = [value for value in (*node.inputs, *node.outputs) if value.producer]
        is_stateful = any(inner.kind.endswith("variable") for inner in layers_within(node)) or not node.outputs
        return not is_stateful and not any(value.dtype in NOT_TENSORS or self.unreadable(value) for value in computed)

    @functools.cached_property
    def _file(self) -> dict[str, Any]:
        """Writes a copy of the file, followed by its external weights, and returns the settings that locate them."""
        external = {}
        with (self.folder / "model.tflite").open("wb") as file:
            assert self.model.source
            file.writelines(pieces_of(self.model.source))
            for number, source in _external_buffers(self.model).items():
                external[number] = file.tell(), source.size
                file.writelines(pieces_of(source))
        return {"path": "model.tflite", "external": external}


def signature_names(model: Model) -> dict[str, Value]:
    """The graph's inputs by the names that the file's signatures give them."""
    inputs = {number: value for value, number in _tensor_numbers(model).items() if value in model.graph.inputs}
    index = model.graphs.index(model.graph)
    own = [table for table in _root(model).tables(_SIGNATURES) if table.scalar(_SIGNATURE_SUBGRAPH, "I") == index]
    ports = [(port.string(0), port.scalar(1, "I")) for table in own for port in table.tables(_SIGNATURE_INPUTS)]
    return {name: inputs[number] for name, number in ports if number in inputs}


def _root(model: Model) -> Table:
    assert model.source
    return FlatBuffer(model.source).root()


def _external_buffers(model: Model) -> dict[int, Source]:
    """The weights stored outside the FlatBuffer, by buffer id, located as the reader locates them."""
    assert model.source
    root = _root(model)
    buffers = Buffers(root, Context(model.source, model.folder, weights=model.weight_source), Problems())
    numbers = [table.scalar(0, "I") for table in root.tables(_EXTERNAL_BUFFERS)]
    return {number: source for number in numbers if (source := buffers.read_external(number, "a tensor"))}


def _tensor_numbers(model: Model) -> dict[Value, int]:
    graph = model.graph
    subgraph = _root(model).tables(_SUBGRAPHS)[model.graphs.index(graph)]
    inputs = [number for number in subgraph.numbers(_INPUTS, "i") if 0 <= number < subgraph.count(0)]
    numbers = dict(zip(graph.inputs, inputs, strict=True))
    for node, operator in zip(graph.nodes, subgraph.tables(_OPERATORS), strict=True):
        numbers.update(zip(node.outputs, operator.numbers(_OUTPUTS, "i"), strict=True))
    return numbers


def _refusal(node: Node) -> str:
    is_built_in = node.operator is not None and node.operator.id is not None
    if node.op.startswith("Flex"):
        return f"{node.op} needs TensorFlow's Flex delegate, which is never loaded"
    if node.op == "DELEGATE" or not (is_built_in or node.op in _BUILT_IN_CUSTOM or node.op.startswith("BUILTIN_")):
        return f"{node.op} needs a custom-operator library or a delegate, and none is ever loaded"
    return ""


def _refusal_within(node: Node) -> str:
    return next(filter(None, map(_refusal, layers_within(node))), "")
