"""Elements that are not stored as a plain array: listed, packed, sparse, or computed from codes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.model import DecodedData, TensorData
from netloupe.model.dtypes import numpy_dtype

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

Run = Callable[[int, int], "Array"]
"""A function that returns `count` elements from `start`, in row-major order."""


class ListedData(TensorData):
    """Numbers or strings that a message lists one by one."""

    def __init__(self, items: Sequence[Any], dtype: str, nbytes: int) -> None:
        self._items, self._dtype, self._nbytes = items, dtype, nbytes

    @property
    def nbytes(self) -> int:
        return self._nbytes

    def numbers(self, count: int) -> tuple[float, ...]:
        return tuple(self._items[:count])

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        with np.errstate(all="ignore"):
            return np.array(self._items[start : start + count]).astype(numpy_dtype(self._dtype))


class DerivedData(TensorData):
    """Elements of which any range can be computed from other data."""

    def __init__(self, run: Run, parts: Sequence[TensorData], nbytes: int) -> None:
        self._run, self._nbytes = run, nbytes
        self._is_seekable = all(part.is_seekable for part in parts)

    @property
    def nbytes(self) -> int:
        return self._nbytes

    @property
    def is_seekable(self) -> bool:
        return self._is_seekable

    def read(self, start: int, count: int) -> Array:
        return self._run(start, count)


class CodedData(DerivedData):
    """A weight's codes as they are stored, with the real numbers that they stand for."""

    def __init__(self, codes: TensorData, real: TensorData, nbytes: int, follows_quantization: bool) -> None:
        super().__init__(codes.read, (codes, real), nbytes)
        self._real, self._follows = real, follows_quantization

    @property
    def follows_quantization(self) -> bool:
        return self._follows

    def read_real(self, start: int, count: int) -> Array:
        return self._real.read(start, count).astype("float32")


def unpacked(packed: TensorData, bits: int) -> TensorData:
    """Unsigned codes from bytes that hold them from the lowest bit on, also across bytes."""

    def run(start: int, count: int) -> Array:
        import numpy as np

        first, skipped = divmod(start * bits, 8)
        data = packed.read(first, -(-(skipped + count * bits) // 8))
        rows = np.unpackbits(data, bitorder="little")[skipped : skipped + count * bits].reshape(count, bits)
        codes: Array = rows @ (1 << np.arange(bits)).astype(np.uint8)
        return codes

    return packed if bits == 8 else DerivedData(run, [packed], packed.nbytes)


def block_numbers(shape: Sequence[int], counts: Sequence[int], start: int, count: int) -> Array:
    """The block of each element in a range, where each axis is cut into `counts` equal parts."""
    import numpy as np

    positions, numbers = np.arange(start, start + count), np.zeros(count, np.int64)
    for axis, parts in enumerate(counts):
        if parts > 1 and count:
            numbers = numbers * parts + positions // (math.prod(shape[axis:]) // parts) % parts
    return numbers


def picked(data: TensorData, positions: Array) -> Array:
    """The elements at these positions. Only the range that contains them is read."""
    first = int(positions.min()) if positions.size else 0
    elements: Array = data.read(first, int(positions.max(initial=-1)) + 1 - first)[positions - first]
    return elements


def scattered(nonzero: TensorData, count: int, mask: TensorData, size: int, place: str) -> TensorData:
    """`size` elements, which are zero except for the `count` where the mask is set."""

    def decode() -> Array:
        import numpy as np

        is_set = mask.read(0, size).astype(bool)
        if (found := int(is_set.sum())) != count:
            raise ModelError(f"{place}: its mask marks {found:,} elements, but it has {count:,} values")
        values = nonzero.read(0, count)
        dense = np.zeros(size, values.dtype)
        dense[is_set] = values
        return dense

    return DecodedData(decode, nonzero.nbytes + mask.nbytes, 4 * size, place)


def gathered(dense: TensorData, mask: TensorData, size: int, count: int, place: str) -> TensorData:
    """The `count` of `size` elements where the mask is set."""

    def decode() -> Array:
        limits.DECODED_BYTES.check(4 * size, place)
        values: Array = dense.read(0, size)[mask.read(0, size).astype(bool)]
        if values.size != count:
            raise ModelError(f"{place}: its mask marks {values.size:,} elements, but it has {count:,} values")
        return values

    return DecodedData(decode, dense.nbytes, 4 * count, place)
