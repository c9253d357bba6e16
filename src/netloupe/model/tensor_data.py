"""Where a tensor's values are, and how to fetch a run of them."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.model.dtypes import bit_width, from_bits

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source

_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
_STRUCT_CODES = dict(zip(("bool", *_INTEGERS, "float16", "float32", "float64"), "?bBhHiIqQefd", strict=True))


class TensorData(ABC):
    __slots__ = ()

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The number of bytes that the values take in the file."""

    @abstractmethod
    def read(self, start: int, count: int) -> Array:
        """A flat run of the stored elements, in row-major order."""

    def strings(self, count: int) -> list[str]:
        """The first `count` elements of a string tensor. A subclass may override this to avoid importing NumPy."""
        return list(self.read(0, count))

    def numbers(self, count: int) -> tuple[float, ...]:
        """The first `count` stored elements, as Python numbers."""
        return tuple(self.read(0, count).tolist())

    def read_real(self, start: int, count: int) -> Array | None:
        """Like `read`, but as real numbers, for an encoding that `Quantization` can't describe; otherwise `None`."""
        return None

    @property
    def is_seekable(self) -> bool:
        """False if reading any run costs as much as reading all."""
        return True

    @property
    def follows_quantization(self) -> bool:
        """Whether the tensor's `Quantization` alone is enough to turn the codes into real numbers."""
        return self.read_real(0, 1) is None

    @property
    def is_coded_on_loading(self) -> bool:
        """Whether the file holds real numbers that the runtime quantises on loading, by the tensor's `Quantization`."""
        return False


class RawData(TensorData):
    """Elements stored as a plain row-major array. Types narrower than 8 bits are packed, low bits first."""

    __slots__ = ("_big_endian", "_dtype", "_source")

    def __init__(self, source: Source, dtype: str, big_endian: bool = False) -> None:
        self._source = source
        self._dtype = dtype
        self._big_endian = big_endian

    @property
    def nbytes(self) -> int:
        return self._source.size

    def numbers(self, count: int) -> tuple[float, ...]:
        """The first `count` elements. Common types avoid NumPy, since shapes need them before the first picture."""
        code = _STRUCT_CODES.get(self._dtype)
        if code is None:
            return super().numbers(count)
        form = f"{'>' if self._big_endian else '<'}{count}{code}"
        return struct.unpack(form, self._source.read(0, struct.calcsize(form), "a tensor"))

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        bits = bit_width(self._dtype) or 8
        first, last = start * bits // 8, -(-(start + count) * bits // 8)
        data = self._source.read(first, last - first, "a tensor")
        if bits >= 8:
            return from_bits(_swapped(data, self._dtype) if self._big_endian else data, self._dtype)
        packed, shifts = np.frombuffer(data, np.uint8), range(0, 8, bits)
        # Not by broadcasting, which is slow along so short an axis.
        codes = np.stack([packed >> shift & 2**bits - 1 for shift in shifts], axis=1).ravel()
        skipped = start % len(shifts)
        return from_bits(codes[skipped : skipped + count], self._dtype)


def _swapped(data: bytes, dtype: str) -> bytes:
    """Big-endian elements as little-endian ones. The two parts of a complex number stay in their order."""
    import numpy as np

    width = (bit_width(dtype) or 8) // (16 if dtype.startswith("complex") else 8)
    return np.frombuffer(data, f"u{width}").byteswap().tobytes()


class DecodedData(TensorData):
    """Values that must be decoded all at once, such as sparse or strided ones. The result is not cached."""

    __slots__ = ("_decode", "_decoded_bytes", "_nbytes", "_place")

    def __init__(self, decode: Callable[[], Array], nbytes: int, decoded_bytes: int, place: str) -> None:
        """`place` names the file and the tensor, for the message if `decoded_bytes` is beyond the limit."""
        self._decode = decode
        self._nbytes = nbytes
        self._decoded_bytes = decoded_bytes
        self._place = place

    @property
    def nbytes(self) -> int:
        return self._nbytes

    @property
    def is_seekable(self) -> bool:
        return False

    def read(self, start: int, count: int) -> Array:
        limits.DECODED_BYTES.check(self._decoded_bytes, self._place)
        return self._decode().reshape(-1)[start : start + count]
