"""The names of a graph's values, and their arrays as stored codes or as real numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from netloupe.convert.part import ValueNames
from netloupe.model import Graph, Quantization, Value
from netloupe.model.dtypes import integer_range, is_float, is_integer, numpy_dtype
from netloupe.running.process import RunError

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


def named_values(graph: Graph) -> dict[str, Value]:
    """The inputs and what each layer writes, in order. A name that a later layer takes over becomes NAME/LAYER."""
    names, named = ValueNames(graph), dict[str, Value]()
    written = (value for node in graph.nodes for value in node.outputs)
    for number, value in enumerate(dict.fromkeys([*graph.inputs, *written, *graph.outputs])):
        if not value.absent:
            name = value.name if value.constant else names.name_of(value)
            named[f"{name}/{number}" if name in named else name] = value
    return named


def coding_of(value: Value) -> Quantization | None:
    """How the value's codes stand for real numbers; `None` if it does not hold codes."""
    return value.quantization if is_integer(value.dtype) and value.dtype != "bool" else None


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
    """Of a value that holds codes. They may have fewer bits than its type."""
    assert value.quantization
    (low, high), (least, most) = value.quantization.code_range, integer_range(value.dtype or "")
    return (low, high) if least <= low and high <= most else (least, most)


def unclipped_codes(value: Value, real: Array) -> Array:
    assert value.quantization
    try:
        return value.quantization.quantize(real)
    except ValueError as error:
        raise RunError(f"{value.name} can't be quantised: {error}") from None
