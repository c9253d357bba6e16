"""Preparing an ONNX file for ONNX Runtime: each part is a new file, with copies of the nodes that it needs."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from google.protobuf.message import Error as ProtobufError  # type: ignore[import-untyped]
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from netloupe.convert.copying import copy_weights, forget_inner_shapes, names_read, original_of, own_opset
from netloupe.convert.deferred import DeferredModel, all_nodes, with_inner_nodes
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.names import Names
from netloupe.convert.operands import onnx_type
from netloupe.convert.part import Part
from netloupe.errors import RunError
from netloupe.model import Model, Node, Value
from netloupe.model.shape import conflicts
from netloupe.running.backend import Backend, Given, Program, Timed, layers_within
from netloupe.running.onnx_products import make_weights_unsigned
from netloupe.running.onnx_writing import OnnxWriter, from_carrier, to_carrier

if TYPE_CHECKING:
    from netloupe.formats.onnx.originals import Initializer
    from netloupe.model.dtypes import Array

_OLDEST_OPSET = 7
"""ONNX Runtime has no kernels for earlier opsets."""
_FIRST_IR_WITH_PLAIN_WEIGHTS = 4
"""Before this IR version, every initializer had to be a graph input too."""
_BUILT_IN_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc")
_HOLD_COMPILED_CODE = ("EPContext", "Snpe")


class OnnxBackend(Backend):
    def __init__(self, model: Model, folder: Path) -> None:
        super().__init__(model, folder)
        original = original_of(model)
        assert original is not None
        self._original = original
        self._writer = OnnxWriter(folder)
        self._initializers: defaultdict[str, list[Initializer]] = defaultdict(list)
        try:
            self._header = ModelProto.FromString(original.model())
            self._graph = GraphProto.FromString(original.graph())
            for initializer in original.initializers():
                self._initializers[TensorProto.FromString(initializer.message).name].append(initializer)
        except ProtobufError as error:
            raise RunError(f"{model.name}: can't be run, since the file is damaged: {error}") from None
        self._stated = {info.name: info for info in (*self._graph.value_info, *self._graph.output)}
        self._sparse = {tensor.values.name: tensor for tensor in self._graph.sparse_initializer}
        self._functions: defaultdict[tuple[str, str], list[NodeProto]] = defaultdict(list)
        """The nodes of each function, those of its overloads included."""
        for function in self._header.functions:
            self._functions[function.domain, function.name] += function.node
        self._writers_of: defaultdict[str, list[int]] = defaultdict(list)
        for index, node in enumerate(self._graph.node):
            for name in filter(None, node.output):
                self._writers_of[name].append(index)

    @staticmethod
    def reason_to_convert(model: Model) -> str:
        original = original_of(model)
        if original is None:
            return f"{model.graph.name} is not the file's main graph"
        try:
            opset = own_opset(original)
        except ProtobufError:
            return ""  # `__init__` reports the damage
        return f"ONNX Runtime lacks opset {opset}" if opset is not None and opset < _OLDEST_OPSET else ""

    def obstacles(self, sample: Given | None) -> Mapping[Node, str]:
        return self._obstacles

    @functools.cached_property
    def _obstacles(self) -> Mapping[Node, str]:
        reasons = {node: self._refusal(self._nodes_of([node])) for node in self.model.graph.nodes}
        return {node: reason for node, reason in reasons.items() if reason}

    def _nodes_of(self, layers: Iterable[Node]) -> list[NodeProto]:
        names = (value.name for layer in layers for value in layer.outputs)
        return [self._graph.node[index] for name in names for index in self._writers_of.get(name, ())]

    def _refusal(self, nodes: Iterable[NodeProto]) -> str:
        """Why these nodes, or the functions that they call, are never given to the runtime. Empty if they are safe."""
        waiting, called = with_inner_nodes(nodes), set()
        for node in waiting:
            key = node.domain, node.op_type
            if node.op_type in _HOLD_COMPILED_CODE:
                return f"{node.op_type} holds compiled code, which is never loaded"
            if key not in self._functions and node.domain not in _BUILT_IN_DOMAINS:
                return f"{node.op_type} of {node.domain} needs a custom-operator library, and none is ever loaded"
            if key in self._functions and key not in called:
                called.add(key)
                waiting += with_inner_nodes(self._functions[key])
        return ""

    def prepare(self, part: Part, given: Given) -> Program:
        copy, inputs = self._copy(part, given)
        make_weights_unsigned(copy.proto.graph, (layer for node in part.nodes for layer in layers_within(node)))
        return Program(self._writer.write(copy, part.outputs), inputs, to_carrier, from_carrier)

    def prepare_timed(self, part: Part, given: Given) -> Timed:
        """Keeps the weights' types, which decide the kernels, and names every node so that its time can be found."""
        copy, inputs = self._copy(part, given)
        writers = {value.name: node for node in self.model.graph.nodes for value in node.outputs}
        names, layer_of = Names(node.name for node in copy.proto.graph.node), {}
        for node in copy.proto.graph.node:
            if layer := next((writers[name] for name in node.output if name and name in writers), None):
                node.name = names.claim(node.name) if node.name else names.invent(f"layer {layer.index}")
                layer_of[node.name] = layer
        return Timed(Program(self._writer.write(copy, part.outputs), inputs, to_carrier), layer_of=layer_of)

    def _copy(self, part: Part, given: Given) -> tuple[DeferredModel, list[Value]]:
        """Copies the part into a new ONNX model. Also returns the part's inputs that the copy reads."""
        nodes, read = self._needed(part)
        if reason := self._refusal(nodes):
            raise RunError(f"{self.model.name}: can't be run: {reason}.")
        # The metadata is not copied, since it may configure the runtime.
        proto = ModelProto(ir_version=max(self._header.ir_version, _FIRST_IR_WITH_PLAIN_WEIGHTS))
        proto.opset_import.extend(self._header.opset_import)
        proto.graph.name = "part"
        proto.graph.node.extend(nodes)
        if any((node.domain, node.op_type) in self._functions for node in all_nodes(proto)):
            proto.functions.extend(self._header.functions)
        proto.graph.sparse_initializer.extend(self._sparse[name] for name in read if name in self._sparse)
        inputs = [value for value in part.inputs if value.name in read]
        copy = DeferredModel(proto)
        weights = sorted(read.difference(value.name for value in inputs))
        copy_weights(copy, self._original, (each for name in weights for each in self._initializers.get(name, ())))
        self._declare(proto, inputs, part, given)
        return copy, inputs

    def _needed(self, part: Part) -> tuple[list[NodeProto], set[str]]:
        """The file's nodes for a part, in the file's order, and the names that they read."""
        given, indices = {value.name for value in part.inputs}, set[int]()
        waiting = [value.name for value in part.outputs]
        for name in waiting:
            for index in () if name in given else self._writers_of.get(name, ()):
                if index not in indices:
                    indices.add(index)
                    waiting += names_read([self._graph.node[index]])
        return [self._graph.node[index] for index in sorted(indices)], set(waiting)

    def _declare(self, proto: ModelProto, inputs: list[Value], part: Part, given: Given) -> None:
        """Declares inputs, outputs and inner shapes. Some operators need the shapes, but stale ones mislead."""
        graph = proto.graph
        is_resized = bool(self.model.graph.analyse().resized) or any(conflicts(v.shape, given[v].shape) for v in inputs)
        if is_resized:
            forget_inner_shapes(proto, graph.node)
        graph.input.extend(self._describe(value, given[value]) for value in inputs)
        outputs = dict.fromkeys(value.name for value in part.outputs)
        for name in (*outputs, *(name for node in graph.node for name in node.output if name not in outputs)):
            info = None if is_resized else self._stated.get(name)
            if name in outputs or info:
                (graph.output if name in outputs else graph.value_info).append(info or ValueInfoProto(name=name))

    def _describe(self, value: Value, array: Array) -> ValueInfoProto:
        """Declares an input. A free size stays free, since a branch that is not taken may need another size."""
        try:
            element = onnx_type("string" if array.dtype.kind in "OSU" else array.dtype.name)
        except NotConvertibleError as error:
            raise RunError(f"{self.model.name}: {value.name} can't be given to ONNX Runtime: {error}.") from None
        known = None if conflicts(value.shape, array.shape) else value.shape
        shape = known and [dim if isinstance(dim, int) else None for dim in known]
        return helper.make_tensor_value_info(value.name, element, shape)
