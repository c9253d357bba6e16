"""Reading a tensor's name, type and shape, and finding its elements without reading them."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.onnx.encodings import ListedData, PackedData, fixed_width
from netloupe.formats.onnx.external import ExternalFiles
from netloupe.formats.onnx.types import DTYPES
from netloupe.model import DecodedData, Details, Finding, Tensor, TensorData, format_shape
from netloupe.model.dtypes import bit_width
from netloupe.storage import BytesSource
from netloupe.wire.protobuf import Message

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_DIMS, _DATA_TYPE, _INT32_DATA, _NAME, _RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION = 1, 2, 5, 8, 9, 13, 14
_LIST_FIELDS = {
    "float32": 4,
    "complex64": 4,
    "string": 6,
    "int64": 7,
    "float64": 10,
    "complex128": 10,
    "uint32": 11,
    "uint64": 11,
}


class TensorReader:
    """Reads TensorProtos. A tensor starts with the role "constant", until a layer that reads it gives it another."""

    def __init__(self, context: Context, findings: list[Finding]) -> None:
        self._file = context.name
        self._findings = findings
        self._external = ExternalFiles(context, findings)

    def dense(self, message: Message, name: str = "") -> Tensor:
        name = name or message.string(_NAME)
        budget.spend_on_named(budget.TENSOR, name)
        shape = self._shape(message.integers(_DIMS), name)
        dtype = DTYPES.get(message.integer(_DATA_TYPE))
        data = None
        if dtype is None:
            cause = f"tensor {name} has the unknown element type {message.integer(_DATA_TYPE)}"
            details: Details = {"tensor": name, "value": message.integer(_DATA_TYPE)}
            self._findings.append(
                Finding("warning", "outdated-format", f"{cause}. Is it from a newer ONNX?", details=details)
            )
        elif shape is not None:
            data = self._data(message, name, shape, dtype)
        return Tensor(name, shape, dtype, data, role="constant")

    def sparse(self, message: Message, name: str = "") -> Tensor:
        parts = message.message(1), message.message(2)
        values, indices = (self.dense(part) if part else Tensor("", None) for part in parts)
        name = name or values.name
        budget.spend_on_named(budget.TENSOR, name)
        shape = self._shape(message.integers(3), name)
        data = None
        if shape is not None and values.data and (indices.data or not values.size):
            place = f"{self._file}: tensor {name}"
            decoded_bytes = math.prod(shape) * max(1, (bit_width(values.dtype) or 64) // 8)
            stored_bytes = values.data.nbytes + (indices.nbytes or 0)

            def decode() -> Array:
                limits.check_sparsity(decoded_bytes, stored_bytes, place)
                return _scatter(values, indices, shape, place)

            data = DecodedData(decode, stored_bytes, decoded_bytes, place)
        return Tensor(name, shape, values.dtype, data, role="constant")

    def _shape(self, dims: list[int], name: str) -> tuple[int, ...] | None:
        if len(dims) > limits.RANK.most:
            limits.RANK.check(len(dims), f"{self._file}: tensor {name}")
        if dims and (min(dims) < 0 or math.prod(dims) > limits.DIMENSION.most):
            details: Details = {"tensor": name, "shape": tuple(dims)}
            self._findings.append(
                Finding("error", "damaged-file", f"tensor {name} has the impossible shape {dims}", details=details)
            )
            return None
        return tuple(dims)

    def _data(self, message: Message, name: str, shape: tuple[int, ...], dtype: str) -> TensorData | None:
        field = _LIST_FIELDS.get(dtype, _INT32_DATA)
        bits = bit_width(dtype)
        if bits is None:
            return ListedData(message, field, dtype)
        needed = -(-math.prod(shape) * bits // 8)
        if message.integer(_DATA_LOCATION) == 1:
            entries = {entry.string(1): entry.string(2) for entry in message.messages(_EXTERNAL_DATA)}
            source = self._external.locate(name, entries, needed)
            if source is None:
                return None
        else:
            source = message.slice(_RAW_DATA)
        data: TensorData
        if source is not None and (source.size or field not in message):
            data = PackedData(source, dtype)
        elif (width := fixed_width(dtype)) and len(runs := message.fixed_ranges(field, width)) == 1:
            data = PackedData(message.source.slice(runs[0][0], runs[0][1] - runs[0][0]), dtype)
        else:
            data = ListedData(message, field, dtype)
            if not width and data.nbytes * 8 >= needed:  # varints can't be counted without reading them
                return data
        if data.nbytes == needed:
            return data
        cause = f"tensor {name} holds {data.nbytes:,} bytes, but {format_shape(shape)} of {dtype} needs {needed:,}"
        details: Details = {"tensor": name, "shape": shape, "value": data.nbytes, "expected": needed, "unit": "bytes"}
        self._findings.append(Finding("error", "weight-shape", cause, details=details))
        return None


def literal_tensor(name: str, literal: Any) -> Tensor | None:
    """The tensor that a Constant's number, string or list stands for."""
    budget.spend_on_named(budget.TENSOR, name)
    items: Sequence[Any] = literal if isinstance(literal, list) else [literal]
    shape = (len(items),) if isinstance(literal, list) else ()
    if all(isinstance(item, int) for item in items):
        dtype, code = "int64", "q"
    elif all(isinstance(item, float) for item in items):
        dtype, code = "float32", "f"
    elif all(isinstance(item, str) for item in items):
        size = sum(map(len, items))
        return Tensor(name, shape, "string", DecodedData(lambda: _objects(items), size, size, name), role="constant")
    else:
        return None
    data = PackedData(BytesSource(name, struct.pack(f"<{len(items)}{code}", *items)), dtype)
    return Tensor(name, shape, dtype, data, role="constant")


def _objects(items: Sequence[str]) -> Array:
    import numpy as np

    return np.array(items, dtype=object)


def _scatter(values: Tensor, indices: Tensor, shape: tuple[int, ...], place: str) -> Array:
    """Expand a sparse tensor. Its indices are either flat, or one row of coordinates for each value."""
    import numpy as np

    stored = values.numpy().reshape(-1)
    dense = (
        np.full(math.prod(shape), "", object) if stored.dtype == object else np.zeros(math.prod(shape), stored.dtype)
    )
    if not stored.size:
        return dense
    try:
        where = indices.numpy().astype(np.int64, casting="same_kind")
        flat = np.ravel_multi_index(tuple(where.T), shape) if where.ndim == 2 else where
        dense[np.ravel_multi_index((flat,), dense.shape).reshape(stored.shape)] = stored
    except (TypeError, ValueError):
        raise ModelError(f"{place}: its sparse indices do not fit its values and shape. The file is damaged.") from None
    return dense
