"""Reading a run of a strided tensor's elements without reading its whole storage."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.model import TensorData
from netloupe.model.dtypes import bit_width, reading_dtype

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_MAX_BYTES_READ_WHOLE = 64 * limits.MIB
_MAX_WASTED_ELEMENTS = 2**15
"""Reading this many unneeded elements costs about as much as one more read call."""


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The number of storage elements from a tensor's first element to its last."""
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    strides = [1]
    for size in reversed(shape):
        strides.append(strides[-1] * max(size, 1))
    return tuple(strides[-2::-1])


def is_row_major(shape: Sequence[int], strides: Sequence[int]) -> bool:
    return 0 in shape or all(size == 1 or a == b for size, a, b in zip(shape, strides, row_major(shape), strict=True))


class StridedData(TensorData):
    __slots__ = ("_dtype", "_shape", "_stored", "_strides")

    def __init__(self, stored: TensorData, dtype: str, shape: Sequence[int], strides: Sequence[int]) -> None:
        """`stored` starts at the tensor's first element."""
        self._stored = stored
        self._dtype = dtype
        self._shape = [size for size in shape if size != 1]
        self._strides = [stride for size, stride in zip(shape, strides, strict=True) if size != 1]

    @property
    def nbytes(self) -> int:
        return min(self._stored.nbytes, self._logical_bytes)

    @property
    def _logical_bytes(self) -> int:
        return math.prod(self._shape) * (bit_width(self._dtype) or 8) // 8

    @property
    def is_seekable(self) -> bool:
        return max(self._stored.nbytes, self._logical_bytes) > _MAX_BYTES_READ_WHOLE

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        values = np.empty(count, reading_dtype(self._dtype))
        done = 0
        for offset, shape in self._blocks(start, start + count):
            size, strides = math.prod(shape), self._strides[-len(shape) :]
            self._gather(values[done : done + size].reshape(shape), offset, strides)
            done += size
        return values

    def _blocks(self, start: int, end: int) -> Iterator[tuple[int, list[int]]]:
        """Split a flat range into rectangular blocks: the offset of each, and its sizes along the last axes."""
        steps = row_major(self._shape)
        while start < end:
            axis = next(axis for axis, step in enumerate(steps) if start % step == 0 and step <= end - start)
            index = [start // step % size for step, size in zip(steps, self._shape, strict=True)]
            length = min((end - start) // steps[axis], self._shape[axis] - index[axis])
            offset = sum(i * stride for i, stride in zip(index, self._strides, strict=True))
            yield offset, [length, *self._shape[axis + 1 :]]
            start += length * steps[axis]

    def _gather(self, block: Array, offset: int, strides: list[int]) -> None:
        """Fill a block from the storage, halving it while its elements are too far apart for one read."""
        import numpy as np

        extent = span(block.shape, strides)
        if extent <= 4 * block.size + _MAX_WASTED_ELEMENTS:
            stored = self._stored.read(offset, extent).view(np.uint8)
            block[...] = np.ndarray(block.shape, block.dtype, stored, 0, [step * block.itemsize for step in strides])
            return
        axis = max(range(block.ndim), key=lambda axis: strides[axis] if block.shape[axis] > 1 else -1)
        half = block.shape[axis] // 2
        first, second = np.split(block, [half], axis)
        self._gather(first, offset, strides)
        self._gather(second, offset + half * strides[axis], strides)
