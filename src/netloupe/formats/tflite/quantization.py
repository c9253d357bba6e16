"""Scales and zero points: for a tensor, for each channel, or for each block."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.tflite.encodings import BlockData, TensorNumbers
from netloupe.formats.tflite.problems import Problems
from netloupe.model import Details, Quantization, Tensor, Value, format_shape
from netloupe.model.dtypes import bit_width, is_float
from netloupe.model.shape import element_count
from netloupe.wire.flatbuffers import Table

_BLOCKWISE = 2


def quantize(value: Value, table: Table, values: Sequence[Value], problems: Problems) -> list[Tensor]:
    """Set a value's quantisation from its table. Returns the tensors of `values` that hold its scales."""
    dtype, method = value.stored_dtype or "", table.scalar(4, "B")
    if "int" not in dtype:
        return []
    helpers: list[Tensor] = []
    if not method:
        value.quantization = _affine(value, table, problems)
    elif method == _BLOCKWISE and value.constant and (details := table.table(5)):
        helpers = _blockwise(value.constant, details, values)
        value.quantization = value.constant.quantization
    if method and not helpers:
        message = f"can't decode the quantisation of tensor {value.name}, so its real values are not shown"
        problems.add("method", "warning", "unknown-field", message)
    if value.constant:
        value.constant.quantization = value.quantization
    return helpers


def _affine(value: Value, table: Table, problems: Problems) -> Quantization | None:
    scales, zero_points = table.numbers(2, "f"), table.numbers(3, "q")
    if not any(scales):
        return None
    shape, dtype = value.stored_shape or (), value.stored_dtype or ""
    axis = table.scalar(6, "i") if len(scales) > 1 else None
    if axis and shape == (len(scales),):
        message = f"tensor {value.name} has one axis, but names axis {axis} for its scales. Newer runtimes refuse that."
        problems.add("bias axis", "warning", "outdated-format", message, {"tensor": value.name, "axis": axis})
        axis = 0
    fits = axis is None or value.stored_shape is None or (0 <= axis < len(shape) and shape[axis] in (None, len(scales)))
    if not fits or len(zero_points) not in (0, 1, len(scales)):
        counts = f"{len(scales):,} scales and {len(zero_points):,} zero points"
        message = f"tensor {value.name} of {format_shape(shape)} has {counts}, which do not fit axis {axis or 0}"
        details: Details = {
            "tensor": value.name,
            "shape": shape,
            "axis": axis or 0,
            "value": (len(scales), len(zero_points)),
        }
        problems.add("scale count", "error", "weight-shape", message, details)
        return None
    zero_points = zero_points if len(set(zero_points)) > 1 else zero_points[:1] or (0,)
    return Quantization(scales, zero_points, axis, bits=bit_width(dtype) or 8, signed=dtype.startswith("int"))


def _blockwise(tensor: Tensor, details: Table, values: Sequence[Value]) -> list[Tensor]:
    """Set a tensor's block quantisation, and return the tensors that hold it.

    Nothing is set or returned unless the blocks run along one axis and the scales fit them.
    """
    scales, zero_points = (_constant(values, details.scalar(slot, "i")) for slot in (0, 1))
    shape = [dim for dim in tensor.shape or () if isinstance(dim, int)]
    block = details.numbers(3, "i") or (*[1] * (len(shape) - 1), details.scalar(2, "i"))
    if scales is None or not is_float(scales.dtype) or len(block) != len(shape) or min(block) < 1:
        return []
    axis = max(range(len(block)), key=lambda index: (block[index], index))
    helpers = [scales, zero_points] if zero_points and zero_points is not scales else [scales]
    count = element_count(-(-dim // step) for dim, step in zip(shape, block, strict=True))
    if block[axis] != math.prod(block) or any(other.size != count or not other.data for other in helpers):
        return []
    for other, label in zip(helpers, ("scales", "zero_points"), strict=False):
        other.label, other.role = label, "quantization"
    zeros = helpers[1] if len(helpers) > 1 else None
    tensor.quantization = Quantization(
        TensorNumbers(scales),
        TensorNumbers(zeros) if zeros else (0,),
        axis,
        block[axis],
        bits=bit_width(tensor.dtype) or 8,
        signed=(tensor.dtype or "").startswith("int"),
    )
    if tensor.data and tensor.data.is_seekable and axis == len(shape) - 1 and shape[axis] % block[axis] == 0:
        tensor.data = BlockData(tensor.data, scales, zeros or 0, block[axis])
    return helpers


def _constant(values: Sequence[Value], index: int) -> Tensor | None:
    tensor = values[index].constant if 0 <= index < len(values) else None
    return tensor if tensor and bit_width(tensor.dtype) and "complex" not in (tensor.dtype or "") else None
