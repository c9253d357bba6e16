"""Reading a stored tensor, with the rounding error that its type and its scales explain."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from netloupe.analysis.diff.result import IncomparableError
from netloupe.errors import ModelError
from netloupe.model import Quantization, Tensor
from netloupe.model.dtypes import is_float

if TYPE_CHECKING:
    from collections.abc import Iterator

    from netloupe.model.dtypes import Array

NO_ERROR: Array = np.zeros((), np.float32)
# A whole unit in the last place of each type, since some converters truncate instead of rounding.
_PRECISIONS = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
_TINY_FLOAT_PRECISION = 0.25
LEAST_NORMAL_FLOAT16 = 2.0**-14
_LEAST_FLOAT16 = 2.0**-24
_LEAST_STEP = 1.001e-6
_BLOCK = 256


class Numbers(NamedTuple):
    """An array with error bounds: each element may be off by `relative` × its magnitude + `absolute` (broadcast)."""

    array: Array
    relative: float = 0.0
    absolute: Array = NO_ERROR
    are_codes: bool = False
    """Whether the values were quantised to integer codes, in which case `absolute` reflects their scale."""
    dtype: str = ""
    """The type that the values are stored in; empty if they were computed."""

    def error(self) -> Array:
        return self.relative * np.abs(self.array) + self.absolute if self.relative else self.absolute


def precision(dtype: str | None) -> float:
    return _PRECISIONS.get(dtype or "", _TINY_FLOAT_PRECISION) if is_float(dtype) else 0.0


def rounding_error(steps: Array, has_blocks: bool, weights: Array | None = None) -> Array:
    """The quantisation error: half a step, or a whole step for block quantisers, which clip one end by one code.

    Pass the dequantised `weights` for codes of up to 8 bits, to allow for a channel with a tiny step being dropped.
    """
    steps = np.abs(steps)
    error = steps / (1 if has_blocks else 2)
    if weights is not None and (is_tiny := steps < _LEAST_STEP).any():
        # Dropping a channel is harmless only if the tensor has far larger weights.
        lost = np.minimum(steps * 256, float(np.abs(weights).max(initial=0)) * precision("float16"))
        error = np.where(is_tiny, np.maximum(error, lost), error)
    return np.asarray(error, np.float32)


def read_whole(tensor: Tensor, is_real: bool) -> Numbers:
    """Reads a whole tensor as one flat array."""
    return next(read_chunks(tensor, is_real, max(tensor.size or 0, 1)), Numbers(np.zeros(0)))


def read_chunks(tensor: Tensor, is_real: bool, length: int) -> Iterator[Numbers]:
    try:
        for index, array in enumerate(tensor.chunks(real=is_real, length=length)):
            if is_real and tensor.quantization:
                yield _dequantized(tensor, tensor.quantization, array, index * length)
            elif array.dtype.kind == "f" and not is_float(tensor.dtype):
                yield _from_blocks(tensor, array)
            else:
                yield stored_as(array, tensor.dtype)
    except (ModelError, ValueError) as error:
        raise IncomparableError(str(error)) from None


def stored_as(array: Array, dtype: str | None) -> Numbers:
    if array.dtype.kind not in "fiubcOSU" or (array.dtype.kind == "f" and array.dtype.itemsize < 4):
        array = array.astype(np.float32 if is_float(dtype) else np.int32)
    if dtype != "float16":
        return Numbers(array, precision(dtype), dtype=dtype or "")
    # Converters flush the smallest values to zero, which is harmless if the tensor has far larger ones.
    flushed = min(LEAST_NORMAL_FLOAT16, float(np.abs(array).max(initial=0)) * precision(dtype))
    least = np.asarray(_LEAST_FLOAT16, np.float32)
    absolute = least if array.all() else np.where(array == 0, np.float32(flushed), least)
    return Numbers(array, precision(dtype), absolute, dtype=dtype)


def _dequantized(tensor: Tensor, quantization: Quantization, array: Array, start: int) -> Numbers:
    if quantization.table is not None:
        table, entries = np.asarray(quantization.table, np.float32), 2**quantization.bits
        # Each group of channels may have its own lookup table. The tables are concatenated.
        tables = table.reshape(-1, entries if table.size and table.size % entries == 0 else max(table.size, 1))
        steps = np.diff(np.sort(tables)).max(initial=0)
    elif tensor.data and (tensor.data.follows_quantization or tensor.data.is_coded_on_loading):
        ones = np.ones(array.size if len(quantization.scale) > 1 else 1, np.int8)
        shape = cast("tuple[int, ...]", tensor.shape)
        steps = np.abs(replace(quantization, zero_point=(0,)).dequantize(ones, start, shape))
        if tensor.data.is_coded_on_loading:
            with np.errstate(all="ignore"):
                array = np.where(steps > 0, np.rint(array / steps) * steps, array)
    else:
        return _from_blocks(tensor, array)
    error = rounding_error(steps, bool(quantization.block_size), array if quantization.bits <= 8 else None)
    return Numbers(array, precision("float32"), error, True, tensor.dtype or "")


def _from_blocks(tensor: Tensor, array: Array) -> Numbers:
    """Estimates the error of a block encoding whose scales aren't exposed: two steps, from each block's peak value."""
    bits = 8 * (tensor.nbytes or 0) // (tensor.size or 1)
    peaks = np.maximum.reduceat(np.abs(array), np.arange(0, array.size, _BLOCK))
    absolute = np.repeat(peaks * np.float32(2.0 ** (2 - bits)), _BLOCK)[: array.size]
    return Numbers(array, precision("float32"), absolute, dtype=tensor.dtype or "")
