"""The names of a graph's values, and their arrays as stored codes or as real numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from netloupe import ops
from netloupe.convert.part import ValueNames
from netloupe.errors import RunError
from netloupe.inference import lowering_of
from netloupe.model import Graph, Node, Quantization, Value
from netloupe.model.dtypes import bit_width, integer_range, is_float, is_integer, numpy_dtype

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_KEEP_CODES = (ops.Identity, ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze, ops.Pool, ops.Pad, ops.Activation)
"""Operations whose output codes have the scale of their input's. The only activation applied to codes is a ReLU."""


def named_values(graph: Graph) -> dict[str, Value]:
    """The inputs and every layer's outputs by name, in order. A name that a later layer reuses becomes NAME/LAYER."""
    names, named = ValueNames(graph), dict[str, Value]()
    written = (value for node in graph.nodes for value in node.outputs)
    for number, value in enumerate(dict.fromkeys([*graph.inputs, *written, *graph.outputs])):
        if not value.absent:
            name = value.name if value.constant else names.name_of(value)
            named[f"{name}/{number}" if name in named else name] = value
    return named


def coding_of(value: Value) -> Quantization | None:
    """How the value's codes stand for real numbers; `None` if it does not hold codes."""
    while is_integer(value.dtype) and value.dtype != "bool":
        node = value.producer
        if value.quantization or node is None or bit_width(value.dtype) != 8:
            return value.quantization
        steps = [step.op for step in lowering_of(node).steps]
        if not node.inputs or not all(isinstance(op, _KEEP_CODES) for op in steps) or lowering_of(node).inexact:
            return _rounding_in(node)
        source = node.inputs[0]
        is_earlier = source.producer is None or source.producer.index < node.index
        if not is_earlier or (source.quantization and len(source.quantization.scale) > 1):
            break
        value = source
    return None


def _rounding_in(node: Node) -> Quantization | None:
    """The output quantisation of a layer that ends by scaling with a weight and rounding, as ncnn's int8 layers do."""
    steps = lowering_of(node).steps
    match [step.op for step in steps[-3:]]:
        case [ops.Unary("reciprocal"), ops.Quantize(axis=axis), ops.Clip()]:
            factors = steps[-3].inputs[0]
            if factors and factors.source == "weight" and node.weights[factors.index].has_data:
                with np.errstate(all="ignore"):
                    return Quantization((1 / node.weights[factors.index].numpy()).reshape(-1).tolist(), axis=axis)
    return None


def to_real(value: Value, array: Array) -> Array:
    """The real numbers that a quantised value's codes stand for. Any other array is returned as it is."""
    quantization = coding_of(value)
    if quantization is None or not is_integer(array.dtype.name) or not array.size:
        return array
    try:
        return quantization.dequantize(array.reshape(-1), 0, array.shape).reshape(array.shape)
    except (ValueError, IndexError) as error:
        raise RunError(f"{value.name} can't be dequantised: {error}") from None


def to_stored(value: Value, array: Array) -> Array:
    """An array in the value's own type. Real numbers for a quantised value are rounded and clipped to its codes."""
    array, dtype, quantization = np.asarray(array), value.dtype, coding_of(value)
    if dtype is None or dtype == "string":
        return array
    with np.errstate(all="ignore"):
        if quantization and is_float(array.dtype.name) and array.size:
            array = np.clip(np.nan_to_num(unclipped_codes(value, array)), *code_range(value))
        return np.asarray(array).astype(numpy_dtype(dtype), copy=False)


def code_range(value: Value) -> tuple[int, int]:
    """The lowest and highest code of a quantised value. The codes may have fewer bits than the value's type."""
    quantization = coding_of(value)
    assert quantization
    (low, high), (least, most) = quantization.code_range, integer_range(value.dtype or "")
    return (low, high) if least <= low and high <= most else (least, most)


def unclipped_codes(value: Value, real: Array) -> Array:
    quantization = coding_of(value)
    assert quantization
    try:
        return quantization.quantize(real)
    except ValueError as error:
        raise RunError(f"{value.name} can't be quantised: {error}") from None
