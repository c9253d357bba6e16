"""The forms in which a buffer holds its numbers, and the scales that go with them."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from netloupe.model import Quantization, Tensor, TensorData
from netloupe.model.dtypes import reading_dtype
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

DTYPE_BY_FLAG = {
    0x00000000: "float32",
    0x0002C056: "float32",
    0x01306B47: "float16",
    0x01348B83: "bfloat16",
    0x000D4B38: "int8",
}
"""The element type for each flag. Any other flag means a table of 256 values, and a byte for each element."""

TABLE_BYTES = 1024


def row_bytes(length: int, bits: int) -> int:
    return (length * bits + 7) // 8


def lookup_table(table: bytes) -> Quantization:
    return Quantization(table=struct.unpack("<256f", table), signed=False, scheme="lookup table")


def int8_quantization(weight: Tensor, scales: Tensor) -> Quantization | None:
    """An int8 weight's quantisation, with a scale per tensor, output channel, group of output channels, or row."""
    shape = [dim for dim in weight.shape or () if isinstance(dim, int)]
    count, axis = scales.size, max(weight.axes.find("o"), 0)
    if not count or not weight.size or not shape:
        return None
    if count == 1:
        return Quantization(Steps(scales), scheme="int8")
    if len(shape) > 2 and axis and count == math.prod(shape[:-1]):
        return Quantization(Steps(scales), axis=len(shape) - 1, block_size=shape[-1], scheme="int8")
    if shape[axis] % count:
        return None
    return Quantization(Steps(scales, shape[axis] // count), axis=axis, scheme="int8")


class Steps(Sequence[float]):
    """The value of one code: the reciprocal of each of ncnn's scales. The scales are read on first use."""

    def __init__(self, scales: Tensor, repeats: int = 1) -> None:
        self._scales = scales
        self._repeats = repeats
        self._steps: Array | None = None

    def __len__(self) -> int:
        return (self._scales.size or 0) * self._repeats

    def __getitem__(self, index: Any) -> Any:
        return self.__array__()[index].tolist()

    def __iter__(self) -> Iterator[float]:
        yield from self[:]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self[:] == list(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"<{len(self):,} scales>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        import numpy as np

        if self._steps is None:
            with np.errstate(all="ignore"):
                scales = self._scales.numpy().ravel().astype(np.float64)
                self._steps = np.repeat(np.where(scales == 0, 0, 1 / scales), self._repeats)
        return self._steps.astype(dtype or np.float64, copy=bool(copy))


class PackedRows(TensorData):
    """A matrix of signed codes of a few bits, low bits first. Each row starts on a byte."""

    def __init__(self, source: Source, length: int, bits: int, dtype: str) -> None:
        self._source = source
        self._length = length
        self._bits = bits
        self._dtype = dtype
        self._by_column: tuple[Quantization, Tensor] | None = None

    def scale_columns(self, blocks: Quantization, factors: Tensor) -> None:
        """Scale the columns by `factors`, which is equivalent to the runtime's scaling of the input by them."""
        self._by_column = blocks, factors

    @property
    def nbytes(self) -> int:
        return self._source.size

    @property
    def follows_quantization(self) -> bool:
        return self._by_column is None

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        if not count:
            return np.empty(0, reading_dtype(self._dtype))
        rows, columns = np.divmod(np.arange(start, start + count), self._length)
        position = rows * (8 * row_bytes(self._length, self._bits)) + columns * self._bits
        first, last = int(position[0]) // 8, (int(position[-1]) + self._bits + 7) // 8
        data = np.frombuffer(self._source.read(first, last - first, "a tensor") + b"\0", np.uint8).astype(np.int32)
        index, sign = position // 8 - first, 1 << self._bits - 1
        codes = (data[index] | data[index + 1] << 8) >> position % 8 & 2 * sign - 1
        signed: Array = ((codes ^ sign) - sign).astype(np.int8).astype(reading_dtype(self._dtype))
        return signed

    def read_real(self, start: int, count: int) -> Array | None:
        import numpy as np

        if self._by_column is None or not count:
            return None
        blocks, factors = self._by_column
        shape = self.nbytes // row_bytes(self._length, self._bits), self._length
        real = blocks.dequantize(self.read(start, count), start, shape)
        with np.errstate(all="ignore"):
            scaled: Array = real * factors.numpy().ravel()[np.arange(start, start + count) % self._length]
        return scaled
