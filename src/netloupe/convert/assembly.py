"""Putting the converted layers together: the graph's inputs and outputs, and the model around it."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import metadata

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from netloupe.convert.emit import EMITS
from netloupe.convert.emitter import Emitter
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.layers import LayerConverter, Shared, codes_of
from netloupe.convert.names import Names
from netloupe.convert.operands import PLAIN, Arrangement, Computed, Operand
from netloupe.convert.opsets import ir_version_for
from netloupe.convert.part import Part, overwritten_name
from netloupe.convert.sizes import NOT_TENSORS
from netloupe.errors import ModelError
from netloupe.inference import semantics_of
from netloupe.model import Fact, Model, Node, Value
from netloupe.model.dtypes import is_integer
from netloupe.model.facts import Table
from netloupe.ops import Lowered, ShapeError, UnknownShapeError
from netloupe.progress import Progress

_PRODUCER = "netloupe"
_PRODUCER_VERSION = metadata.version(_PRODUCER)


class Assembly:
    """One attempt at conversion, at one opset. It continues after a refused layer, so that all can be reported."""

    def __init__(self, model: Model, part: Part, table: Table[Lowered], opset: int, is_for_run: bool) -> None:
        """`is_for_run` is true if the result is only passed to ONNX Runtime, and not saved for the user."""
        self._states_ranks = not is_for_run
        """Whether every output must have a known rank. A valid file needs that, but ONNX Runtime does not."""
        self._model, self._part, self._table = model, part, table
        semantics = semantics_of(model)
        self._boundary = Arrangement(None, not semantics.has_batch)
        written = [value for node in part.nodes for value in node.outputs]
        owners = {value.name: value for value in (*written, *part.inputs, *part.outputs)}
        renamed = {value: overwritten_name(value) for value in written if owners[value.name] is not value}
        self._out = Emitter(EMITS, opset, Names(owners), Names(node.name for node in part.nodes))
        self._out.widens_bfloat16 = is_for_run
        layouts = (getattr(step.op, "layout", "") for lowered in table.layers for step in lowered.steps)
        self._shared = Shared(semantics.quantizes_implicitly, any(layout.endswith("c") for layout in layouts), renamed)
        self._shared.has_unsigned_weights = semantics.converts_weights_unsigned
        self._layers = LayerConverter(self._out, table, self._shared)
        self._inputs: dict[Value, Computed] = {}
        self._outputs: dict[ir.Value, None] = {}
        self.refused: dict[Node, NotConvertibleError] = {}

    def run(self, faults: Mapping[Node, str], progress: Progress) -> ir.Model | None:
        """The converted model, or `None` if any layer is refused. Layers with `faults` are refused without trying."""
        for value in self._part.inputs:
            try:
                self._inputs[value] = self._declare(value)
            except NotConvertibleError as error:
                raise ModelError(f"{self._model.name}: the input {value.name} can't be converted: {error}.") from None
        self.refused = {node: NotConvertibleError(fault) for node, fault in faults.items()}
        for node in progress(self._part.nodes, len(self._part.nodes), "Converting layers"):
            first = len(self._out.nodes)
            self._convert(node)
            for made in self._out.nodes[first:]:
                made.meta["layer"] = node.index  # never written to the file; profiling adds up times by it
        if not self.refused:
            self._add_outputs()
        return None if self.refused else self._finish()

    def _declare(self, value: Value) -> Computed:
        fact, declared = self._table.facts[value], ir.Value(name=self._out.value_names.claim(value.name))
        self._out.describe(declared, fact, self._boundary)
        x = Computed(fact, declared, self._boundary)
        if self._shared.quantizes_implicitly and value.quantization and is_integer(fact.dtype):
            x = x.with_codes(codes_of(value, fact), "float32")
        self._layers.bind(value, x)
        return x

    def _convert(self, node: Node) -> None:
        if node not in self.refused:
            try:
                self._layers.convert(node)
            except NotConvertibleError as error:
                self.refused[node] = error.with_traceback(None)
            except (ShapeError, UnknownShapeError) as error:
                self.refused[node] = NotConvertibleError(str(error) or "the shape of its input is not known")
        for value in node.outputs:
            if value in self._inputs:  # the layer is needed for another of its outputs
                self._layers.operands[value] = self._inputs[value]
            elif node in self.refused and value in self._table.facts:
                fact = self._table.facts[value]
                is_real = self._shared.quantizes_implicitly and value.quantization
                stand_in = Fact(fact.shape, "float32") if is_real else fact
                self._layers.bind(value, Computed(stand_in, ir.Value(name=value.name)))

    def _add_outputs(self) -> None:
        for value in self._part.outputs:
            try:
                x = self._layers.operand(value)
                self._add_output(value.name, x, self._table.facts.get(value, x.fact), self._boundary)
            except NotConvertibleError as error:
                if value.producer is None or value in self._inputs:
                    cause = f"the output {value.name} can't be converted: {error}"
                    raise ModelError(f"{self._model.name}: {cause}.") from None
                self.refused[value.producer] = error
        for name, x in self._shared.states.written.items():
            try:
                self._add_output(f"{name}/next", x, Fact(x.fact.shape, x.codes.dtype if x.codes else None), PLAIN)
            except NotConvertibleError as error:
                raise ModelError(f"{self._model.name}: the variable {name} can't be converted: {error}.") from None

    def _add_output(self, name: str, x: Operand, fact: Fact, arrangement: Arrangement) -> None:
        out, shape = self._out, x.fact.shape if fact.shape is None else fact.shape
        if x.fact.dtype in NOT_TENSORS:
            raise NotConvertibleError(f"its result is a {x.fact.dtype}, and only a tensor can become an output")
        if shape is None and self._states_ranks:
            raise NotConvertibleError("the rank of its result is not known, and an output of ONNX must state it")
        out.layer_name = name
        in_codes = x.codes is not None and is_integer(fact.dtype)
        value = out.stored(x, arrangement) if in_codes else out.read(x, arrangement)
        if value.name != name or value in self._outputs:
            if value.producer() is None or value in self._outputs:
                value = out.node("Identity", value)
            if isinstance(x, Computed) and x.value.name == name and x.value.producer():
                x.value.name, value.name = value.name, name
            else:
                value.name = out.value_names.claim(name)
        out.describe(value, Fact(shape, x.codes.dtype if x.codes and in_codes else x.fact.dtype), arrangement)
        self._outputs[value] = None

    def _finish(self) -> ir.Model:
        inputs = [x.value for x in (*self._inputs.values(), *self._shared.states.inputs.values())]
        graph = self._out.graph(self._part.graph.name or "main", inputs, list(self._outputs))
        version = ir_version_for(self._out.opset)
        converted = ir.Model(graph, ir_version=version, producer_name=_PRODUCER, producer_version=_PRODUCER_VERSION)
        RemoveUnusedNodesPass()(converted)
        return converted
