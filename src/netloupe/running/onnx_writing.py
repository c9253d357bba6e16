"""Writes a part for ONNX Runtime, with input and output types that NumPy has, and weights in a separate file."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from netloupe.convert.deferred import DeferredModel, all_nodes
from netloupe.convert.files import write_two_files
from netloupe.convert.names import Names
from netloupe.model import Value
from netloupe.model.dtypes import numpy_dtype

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_EXTENDED_TYPES = ("bfloat", "float4_", "float6_", "float8_", "int2", "uint2", "int4", "uint4")
"""Name prefixes of the types that NumPy lacks. They travel as float32, which holds them all exactly."""


def to_carrier(_: Value, array: Array) -> Array:
    return array.astype(np.float32) if array.dtype.name.startswith(_EXTENDED_TYPES) else array


def from_carrier(value: Value, array: Array) -> Array:
    return array.astype(numpy_dtype(value.dtype or "")) if _is_extended(value.dtype) else array


def _is_extended(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(_EXTENDED_TYPES)


class OnnxWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._count = 0

    def write(self, model: DeferredModel, outputs: Sequence[Value]) -> dict[str, Any]:
        """Writes the model, and returns the child's settings for loading it. Its first outputs are `outputs`."""
        proto = model.proto
        _carry_extended_types(proto, outputs)
        # The runtime may still have the last part's weights mapped, so the next ones get another name.
        with contextlib.suppress(OSError):
            (self._folder / f"weights{self._count}.data").unlink()
        self._count += 1
        data_name = f"weights{self._count}.data"
        with (self._folder / "part.onnx").open("wb") as file, (self._folder / data_name).open("wb") as data_file:
            write_two_files(model, file, data_file, data_name)
        weights = {tensor.name for tensor in proto.graph.initializer}
        return {
            "path": "part.onnx",
            "inputs": [port.name for port in proto.graph.input if port.name not in weights],
            "outputs": [port.name for port in proto.graph.output[: len(outputs)]],
            "is_random": any(str(node.op_type).startswith(_RANDOM) for node in all_nodes(proto)),
        }


def _carry_extended_types(proto: ModelProto, outputs: Sequence[Value]) -> None:
    graph = proto.graph
    names = Names(name for node in graph.node for name in (*node.input, *node.output))
    for port in graph.input:
        stated = port.type.tensor_type.elem_type
        if _is_extended(helper.tensor_dtype_to_np_dtype(stated).name):
            inner, port.name = port.name, names.invent(f"{port.name}/float")
            port.type.tensor_type.elem_type = TensorProto.FLOAT
            graph.node.insert(0, helper.make_node("Cast", [port.name], [inner], to=stated))
    for port, value in zip(graph.output, outputs, strict=False):
        if _is_extended(value.dtype):
            inner, port.name = port.name, names.invent(f"{port.name}/float")
            port.ClearField("type")
            graph.node.append(helper.make_node("Cast", [inner], [port.name], to=TensorProto.FLOAT))
