"""Shapes of the rarer operators, from the `onnx` package.

The package's rules are native code that trusts its input, so we pass it one node at a time, rebuilt from checked parts:
known types and ranks, attributes of the declared types, moderate numbers, and the elements of small inputs but no
weights.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from netloupe.formats.onnx.lower.kept import stated_attributes
from netloupe.formats.onnx.lower.operands import has_output, numbers_of
from netloupe.formats.onnx.specification import find_schema
from netloupe.formats.onnx.types import DTYPES, read_type
from netloupe.model import Fact
from netloupe.model.dtypes import numpy_dtype
from netloupe.ops import Layer, Slot, UnknownShapeError
from netloupe.storage import BytesSource
from netloupe.wire.protobuf import Message

_TYPE_CODES = {name: code for code, name in DTYPES.items()}
_LARGEST = 2**31


def infer(layer: Layer) -> list[Fact]:
    """Infer the shape and type of each output with the `onnx` package."""
    schema = find_schema(layer.operator)
    if schema is None:
        raise UnknownShapeError(f"the installed onnx package does not know {layer.op} in this opset")
    slots = layer.optional_inputs()
    inputs = [f"input{index}" if slot else "" for index, slot in enumerate(slots)]
    outputs = [f"output{index}" if has_output(layer, index) else "" for index in range(layer.output_count)]
    if any(slot and (slot.shape is None or slot.dtype not in _TYPE_CODES) for slot in slots):
        return [Fact()] * len(outputs)
    proto = helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
    types = {name: _type(slot) for name, slot in zip(inputs, slots, strict=True) if slot}
    data = {name: tensor for index, name in enumerate(inputs) if name and (tensor := _data(layer, index))}
    proto.attribute.extend(_attributes(layer, schema))
    try:
        inferred = shape_inference.infer_node_outputs(schema, proto, types, data)
    except Exception as error:  # native errors come as many Python types
        raise UnknownShapeError(f"the onnx package can't work it out: {' '.join(str(error).split())[:200]}") from None
    return [_decoded(inferred[name]) if name in inferred else Fact() for name in outputs]


def _moderate(numbers: Iterable[object]) -> None:
    if any(isinstance(number, int) and abs(number) >= _LARGEST for number in numbers):
        raise UnknownShapeError("a size or setting is too large for the onnx package's rule")


def _type(slot: Slot) -> onnx.TypeProto:
    _moderate(slot.known_shape)
    return helper.make_tensor_type_proto(_TYPE_CODES[slot.dtype or ""], slot.shape)


def _data(layer: Layer, index: int) -> onnx.TensorProto | None:
    """An input's elements as a TensorProto, but only for a port that takes sizes."""
    slot, port = layer.input(index), layer.operator.input_port(index)
    numbers = numbers_of(slot) if port and port.role == "shape" else None
    if not numbers:
        return None
    _moderate(numbers)
    sizes = [dim for dim in slot.known_shape if isinstance(dim, int)]
    return numpy_helper.from_array(np.array(numbers).astype(numpy_dtype(slot.dtype or "")).reshape(sizes))


def _attributes(layer: Layer, schema: onnx.defs.OpSchema) -> Iterator[onnx.AttributeProto]:
    for name, value in stated_attributes(layer).items():
        if name in schema.attributes:
            if not name.startswith(("cats_", "pool_")):  # labels, not sizes
                _moderate(value if isinstance(value, tuple) else [value])
            yield helper.make_attribute(name, value)


def _decoded(proto: onnx.TypeProto) -> Fact:
    inferred = read_type(Message(BytesSource("an inferred type", proto.SerializeToString())))
    return Fact(inferred.shape, inferred.dtype)
