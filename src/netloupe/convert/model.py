"""A whole model, or a part of it, as an ONNX model."""

from __future__ import annotations

from collections.abc import Sequence

import onnx
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from netloupe import __version__, ops
from netloupe.analysis.inference import engine_for, semantics_of
from netloupe.convert.emit import EMITS
from netloupe.convert.emitter import Emitter
from netloupe.convert.errors import NotConvertibleError, OpsetTooOldError
from netloupe.convert.layers import LayerConverter, Shared, codes_of
from netloupe.convert.names import Names
from netloupe.convert.operands import Arrangement, Computed, Operand
from netloupe.errors import InputError, ModelError
from netloupe.model import Fact, Graph, Model, Node, Value
from netloupe.model.dtypes import is_integer
from netloupe.model.facts import Table
from netloupe.ops import Lowered

OLDEST_OPSET, USUAL_OPSET = 13, 17


def to_onnx(model: Model, opset: int | None = None, start: Sequence[str] = (), end: Sequence[str] = ()) -> ir.Model:
    """Without `opset`, it is the usual one, or the oldest after it that has all that the model needs."""
    graph = model.graph
    table = engine_for(model, names_unknown_sizes=True).infer(graph)
    inputs = _values_named(graph, start) or list(graph.inputs)
    outputs = _values_named(graph, end) or list(graph.outputs)
    version = opset or USUAL_OPSET
    while True:
        conversion = _Conversion(model, table, version, inputs, outputs, is_whole=not end)
        needed = max(
            (error.needed for error in conversion.refusals.values() if isinstance(error, OpsetTooOldError)), default=0
        )
        if opset or needed <= version:
            break
        version = needed
    if conversion.refusals:
        lines = "; ".join(f"{node.name} ({node.op}): {error}" for node, error in conversion.refusals.items())
        raise ModelError(f"{model.name}: can't be converted exactly. {lines}")
    return conversion.finish()


def _values_named(graph: Graph, names: Sequence[str]) -> list[Value]:
    """Of several values with one name, as after layers that work in place, the last. A layer stands for its outputs."""
    by_name = {node.name: list(node.outputs) for node in graph.nodes}
    by_name |= {value.name: [value] for value in (*graph.inputs, *(v for node in graph.nodes for v in node.outputs))}
    if missing := [name for name in names if name not in by_name]:
        raise InputError(f"no layer or value is named {missing[0]}.")
    return list(dict.fromkeys(value for name in names for value in by_name[name]))


def _needed_nodes(
    graph: Graph, table: Table[Lowered], inputs: set[Value], outputs: Sequence[Value], is_whole: bool
) -> list[Node]:
    wanted, nodes = set(outputs), []
    for node in reversed(graph.nodes):
        lowered = table.layers[node.index]
        sets_up = any(call.is_setup for call, _ in lowered.steps_of(ops.Call))
        has_effect = sets_up or (is_whole and any(lowered.steps_of(ops.WriteState)))
        if has_effect or any(value in wanted and value not in inputs for value in node.outputs):
            nodes.append(node)
            wanted.update(node.inputs)
    return nodes[::-1]


class _Conversion:
    """One attempt, at one opset. It goes on past a layer that it must refuse, so as to name them all."""

    def __init__(
        self, model: Model, table: Table[Lowered], opset: int, inputs: list[Value], outputs: list[Value], is_whole: bool
    ) -> None:
        self.model, self.table, self.outputs = model, table, outputs
        semantics, nodes = semantics_of(model), _needed_nodes(model.graph, table, set(inputs), outputs, is_whole)
        self.boundary = Arrangement(None, not semantics.has_batch)
        written = [value for node in nodes for value in node.outputs]
        owners = {value.name: value for value in (*written, *inputs, *outputs)}
        renamed = {v: f"{v.name}/{v.producer.name}" for v in written if v.producer and owners[v.name] is not v}
        self.out = Emitter(EMITS, opset, Names(owners), Names(node.name for node in nodes))
        layouts = (getattr(step.op, "layout", "") for lowered in table.layers for step in lowered.steps)
        self.shared = Shared(semantics.quantizes_implicitly, any(layout.endswith("c") for layout in layouts), renamed)
        self.layers = LayerConverter(self.out, table, self.shared)
        self.inputs = [self._declare(value) for value in inputs]
        self.refusals: dict[Node, NotConvertibleError] = {}
        for node in nodes:
            try:
                self.layers.convert(node)
            except NotConvertibleError as error:
                self.refusals[node] = error
                for value in node.outputs:
                    if value in table.facts:
                        fact = table.facts[value]
                        is_real = semantics.quantizes_implicitly and value.quantization
                        stand_in = Fact(fact.shape, "float32") if is_real else fact
                        self.layers.bind(value, Computed(stand_in, ir.Value(name=value.name)))

    def _declare(self, value: Value) -> ir.Value:
        fact, declared = self.table.facts[value], ir.Value(name=self.out.value_names.claim(value.name))
        if fact.shape is None:
            raise InputError(f"{self.model.name}: the size of {value.name} is not known")
        self.out.describe(declared, fact, self.boundary)
        x = Computed(fact, declared, self.boundary)
        if self.shared.quantizes_implicitly and value.quantization and is_integer(fact.dtype):
            x = x.with_codes(codes_of(value, fact), "float32")
        self.layers.bind(value, x)
        return declared

    def _output(self, name: str, x: Operand, fact: Fact, taken: Sequence[ir.Value]) -> ir.Value:
        out = self.out
        out.layer_name = name
        in_codes = x.codes is not None and is_integer(fact.dtype)
        value = out.stored(x, self.boundary) if in_codes else out.read(x, self.boundary)
        if value.name != name:
            if value.producer() is None or value in taken:
                value = out.node("Identity", value)
            if isinstance(x, Computed) and x.value.name == name:
                x.value.name, value.name = value.name, name
            else:
                value.name = out.value_names.claim(name)
        out.describe(value, Fact(fact.shape, x.codes.dtype if x.codes and in_codes else x.fact.dtype), self.boundary)
        return value

    def finish(self) -> ir.Model:
        states, outputs = self.shared.states, list[ir.Value]()
        for value in self.outputs:
            outputs.append(self._output(value.name, self.layers.operand(value), self.table.facts[value], outputs))
        for name, x in states.written.items():
            outputs.append(
                self._output(f"{name}/next", x, Fact(x.fact.shape, x.codes.dtype if x.codes else x.fact.dtype), outputs)
            )
        inputs = [*self.inputs, *(x.value for x in states.inputs.values())]
        graph = self.out.graph(self.model.graph.name or "main", inputs, outputs)
        version = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", self.out.opset)])
        converted = ir.Model(graph, ir_version=version, producer_name="netloupe", producer_version=__version__)
        RemoveUnusedNodesPass()(converted)
        return converted
