"""Arrays as NumPy and weight files store them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.model import DecodedData, RawData, TensorData
from netloupe.model.dtypes import bit_width

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source


def checked_shape(dims: object, place: str) -> tuple[int, ...]:
    """Validate a shape that a file states. `place` names the file and the tensor, for errors."""
    if not isinstance(dims, list | tuple):
        raise ModelError(f"{place} has no shape")
    limits.RANK.check(len(dims), place)
    if not all(type(dim) is int and dim >= 0 for dim in dims):
        raise ModelError(f"{place} has a shape with other than whole numbers from 0 up")
    limits.DIMENSION.check(max(dims, default=0), place)
    return tuple(dims)


def byte_count(shape: tuple[int, ...], dtype: str) -> int:
    return -(-math.prod(shape) * (bit_width(dtype) or 0) // 8)


def array_data(
    source: Source, dtype: str, shape: tuple[int, ...], place: str, *, big_endian: bool, is_fortran: bool
) -> TensorData:
    stored = RawData(source, dtype, big_endian)
    long_axes = [dim for dim in shape if dim != 1]
    if not is_fortran or len(long_axes) < 2 or 0 in shape:
        return stored

    def transpose() -> Array:
        return stored.read(0, math.prod(shape)).reshape(long_axes[::-1]).T

    return DecodedData(transpose, source.size, source.size, place)
