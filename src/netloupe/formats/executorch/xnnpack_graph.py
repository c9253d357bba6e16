"""The nodes inside a delegate, as layers of the method's own graph."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe import limits
from netloupe.dialects.aten.signatures import Argument
from netloupe.formats.executorch.memory import Memory
from netloupe.formats.executorch.segments import Region
from netloupe.formats.executorch.values import TensorInfo
from netloupe.formats.executorch.xnnpack_schema import ABSENT, XnnNode, read_node
from netloupe.formats.executorch.xnnpack_tensors import XnnFile, XnnValue
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.model import Value
from netloupe.wire.flatbuffers import Table

_ACTIVATIONS = {(0.0, math.inf): "relu", (0.0, 6.0): "relu6", (-math.inf, math.inf): None}
_REDUNDANT_FIELDS = ("group_input_channels", "group_output_channels")
"""Fields that are not shown, because they repeat the weight's shape."""


def record_xnnpack(memory: Memory, region: Region, arguments: Sequence[int], name: str) -> None:
    """Record the nodes inside an XNNPACK delegate. If this raises, the delegate's outputs have not been written."""
    file = XnnFile(region, name, memory.method.stores)
    limits.LAYERS.check(file.root.count(1), file.root.place)
    graph = _Graph(memory, file, arguments, name)
    for table in file.root.tables(1, "node"):
        graph.add_node(read_node(table), table)
    outputs = [graph.output(number, value) for number, value in file.values.items() if value.is_output]
    for index, result in outputs:
        if result in memory.method.groups and result.stored_shape is None:
            memory.store(index, result)
        else:
            memory.write(index, result)


class _Graph:
    """Records one XNNPACK graph. XNNPACK recomputes all shapes when it runs, so the stated inner shapes are ignored."""

    def __init__(self, memory: Memory, file: XnnFile, arguments: Sequence[int], name: str) -> None:
        self._memory = memory
        self._file = file
        self._arguments = arguments
        self._name = name
        self._values: dict[int, Value] = {}
        self._layer_count = 0

    def _add(self, op: str, arguments: dict[str, Argument], count: int = 1) -> Sequence[Value]:
        recorder = self._memory.recorder
        name = f"{self._name}.{op.removeprefix('XNN').lower()}_{self._layer_count}"
        self._layer_count += 1
        recorder.add(Call(op, recorder.catalog.get(op), arguments, None), count=count, name=name)
        outputs = recorder.nodes[-1].outputs
        self._memory.method.groups[outputs[0]] = self._name
        return outputs

    def _stated(self, number: int, what: str) -> XnnValue:
        if number not in self._file.values:
            raise self._file.root.buffer.damaged(what, f"names value {number:,}, which the delegate does not have")
        return self._file.values[number]

    def _read(self, number: int, what: str) -> Value:
        if number not in self._values:
            stated, method = self._stated(number, what), self._memory.method
            if stated.constant:
                tensor = self._file.tensor(f"{method.prefix}{self._name}.constant_{number}", stated)
                self._values[number] = self._memory.recorder.weight(tensor)
            elif stated.is_input:
                self._values[number] = self._input(stated)
            else:
                raise self._file.root.buffer.damaged(what, f"reads value {number:,} before anything has written it")
        return self._values[number]

    def add_node(self, node: XnnNode, table: Table) -> None:
        results = [self._stated(number, table.what) for number in node.outputs]
        arguments: dict[str, Argument] = {
            port: self._read(number, table.what) for port, number in node.inputs.items() if number != ABSENT
        }
        arguments |= {key: value for key, value in node.attributes.items() if key not in _REDUNDANT_FIELDS}
        operator = self._memory.recorder.catalog.get(node.op)
        bounds = node.bounds if operator and "output_min" in operator.attribute_by_name else None
        if bounds:
            arguments |= {"output_min": bounds[0], "output_max": bounds[1]}
        if node.op == "XNNConvert":
            arguments |= _conversion(self._stated(node.inputs["input"], table.what), results[0])
        outputs = self._add(node.op, arguments, len(results))
        if bounds and node.op != "XNNClamp":
            self._memory.recorder.nodes[-1].activation = _ACTIVATIONS.get(bounds, "clip")
        for number, stated, value in zip(node.outputs, results, outputs, strict=True):
            self._values[number] = _typed(value, stated)

    def _argument(self, stated: XnnValue) -> tuple[int, TensorInfo]:
        index = self._arguments[stated.argument] if stated.argument < len(self._arguments) else None
        info = None if index is None else self._memory.method.info(index)
        if index is None or info is None:
            raise self._file.root.buffer.damaged(f"argument {stated.argument:,}", "is no tensor that the call passes")
        return index, info

    def _input(self, stated: XnnValue) -> Value:
        """A delegate's input as XNNPACK sees it: with its axes in memory order, and its integers as codes."""
        index, info = self._argument(stated)
        value = self._memory.read(index)
        if not isinstance(value, Value):
            raise self._file.root.buffer.damaged(f"argument {stated.argument:,}", "has no contents")
        if not info.layout.is_row_major:
            value = self._add("permute", {"input": value, "dims": list(info.layout.order)})[0]
        if stated.is_quantized_on_entry:
            return self._add("XNNConvert", {"input": value, "conversion": "quantize", "dynamic_axes": 1})[0]
        if stated.quantization and value.quantization != stated.quantization:
            return _typed(self._add("XNNQuantizedInput", {"input": value, **_scale(stated)})[0], stated)
        return value

    def output(self, number: int, stated: XnnValue) -> tuple[int, Value]:
        index, info = self._argument(stated)
        value = self._read(number, "its list of outputs")
        if value.quantization and stated.quantization:
            value = self._add("XNNQuantizedOutput", {"input": value, **_scale(stated), "dtype": stated.dtype})[0]
        if not info.layout.sizes:  # XNNPACK has no scalars
            value = self._add("view", {"input": value, "size": []})[0]
        elif not info.layout.is_row_major:
            value = self._add("permute", {"input": value, "dims": info.layout.inverse_order})[0]
        return index, value


def _typed(value: Value, stated: XnnValue) -> Value:
    """Set a value's type and quantisation. A dynamically quantised value is shown as its rounded real numbers."""
    if stated.dynamic_axes is None:
        value.stored_dtype, value.quantization = stated.dtype, stated.quantization
    return value


def _scale(stated: XnnValue) -> dict[str, Argument]:
    quantization = stated.quantization
    return {"scale": quantization.scale[0], "zero_point": quantization.zero_point[0]} if quantization else {}


def _conversion(source: XnnValue, result: XnnValue) -> dict[str, Argument]:
    """The attributes of a Convert node, which follow from the types of its input and result."""
    if result.dynamic_axes is not None:
        return {"conversion": "quantize", "dynamic_axes": result.dynamic_axes}
    if source.method or result.method:
        return {"conversion": "dequantize" if not result.method else "requantize" if source.method else "quantize"}
    return {"conversion": "cast", "dtype": result.dtype}
