"""Shapes of the rarer operators, from the `onnx` package.

Its rules are native code that trusts its input, so it gets one node at a time, rebuilt from checked parts: known
types and ranks, attributes of the declared types, moderate numbers, and the elements of small inputs but no weights.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from netloupe.formats.onnx.shapes.operands import numbers_at
from netloupe.formats.onnx.specification import find_schema
from netloupe.formats.onnx.types import DTYPES, ValueType, read_type
from netloupe.model import Node, Value
from netloupe.model.dtypes import numpy_dtype
from netloupe.rules import Outcome, UnknownShapeError
from netloupe.storage import BytesSource
from netloupe.wire.protobuf import Message

_TYPE_CODES = {name: code for code, name in DTYPES.items()}
_LARGEST = 2**31


def infer(node: Node) -> Outcome:
    schema = find_schema(node.operator) if node.operator else None
    if schema is None:
        raise UnknownShapeError(f"the installed onnx package does not know {node.op} in this opset")
    inputs = ["" if value.absent else f"input{index}" for index, value in enumerate(node.inputs)]
    outputs = ["" if value.absent else f"output{index}" for index, value in enumerate(node.outputs)]
    if any(not value.absent and (value.current_shape is None or not value.current_dtype) for value in node.inputs):
        return Outcome([None] * len(outputs), dtypes=[None] * len(outputs))
    proto = helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
    types = {name: _type(value) for name, value in zip(inputs, node.inputs, strict=True) if name}
    data = {name: tensor for index, name in enumerate(inputs) if name and (tensor := _data(node, index))}
    proto.attribute.extend(_attributes(node, schema))
    try:
        inferred = shape_inference.infer_node_outputs(schema, proto, types, data)
    except Exception as error:  # native errors come as many Python types
        raise UnknownShapeError(f"the onnx package can't work it out: {' '.join(str(error).split())[:200]}") from None
    results = [_decoded(inferred[name]) if name in inferred else ValueType() for name in outputs]
    return Outcome([result.shape for result in results], dtypes=[result.dtype for result in results])


def _moderate(numbers: Any) -> None:
    if any(isinstance(number, int) and abs(number) >= _LARGEST for number in numbers):
        raise UnknownShapeError("a size or setting is too large for the onnx package's rule")


def _type(value: Value) -> onnx.TypeProto:
    _moderate(value.current_shape)
    return helper.make_tensor_type_proto(_TYPE_CODES[value.current_dtype or ""], value.current_shape)


def _data(node: Node, index: int) -> onnx.TensorProto | None:
    """Only for the ports that take sizes."""
    value, port = node.inputs[index], node.operator and node.operator.input_port(index)
    numbers = numbers_at(node, index) if port and port.role == "shape" else None
    if not numbers or value.contents.shape != value.current_shape:
        return None
    _moderate(numbers)
    return numpy_helper.from_array(np.array(value.contents, numpy_dtype(value.current_dtype or "")))


def _attributes(node: Node, schema: onnx.defs.OpSchema) -> Iterator[onnx.AttributeProto]:
    """The schema's own check, which runs before its rule, refuses one of the wrong type."""
    for name, value in node.attributes.items():
        if name in schema.attributes and value != []:
            if not name.startswith(("cats_", "pool_")):  # labels, not sizes
                _moderate(value if isinstance(value, list) else [value])
            yield helper.make_attribute(name, value)


def _decoded(proto: onnx.TypeProto) -> ValueType:
    return read_type(Message(BytesSource("an inferred type", proto.SerializeToString())))
