"""How a network stores a weight: as float32, as float16, or as codes of 1 to 8 bits with scales or a table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe.formats.coreml.numbers import joined_data
from netloupe.model import Quantization, RawData, TensorData
from netloupe.model.dtypes import from_bits

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source
    from netloupe.wire.protobuf import Message

_FLOATS, _HALVES, _CODES, _SIGNED_CODES, _QUANTIZATION = 1, 2, 30, 31, 40
_BITS, _LINEAR, _TABLE = 1, 101, 102


class Stored(NamedTuple):
    dtype: str
    bits: int
    data: TensorData
    quantization: Quantization | None = None
    fault: str = ""
    """Why the weight's values can't be read, worded to follow its name."""

    @property
    def size(self) -> int:
        """The number of elements. For narrow codes, this includes the padding in the last byte."""
        return self.data.nbytes * 8 // self.bits


def read_stored(message: Message, shape: tuple[int, ...] | None, channel_axis: int = 0) -> Stored | None:
    """Read a `WeightParams`; `None` if it is empty. Without a shape, it becomes a vector of all its elements."""
    if ranges := [(start, end) for start, end in message.fixed_ranges(_FLOATS, 4) if end > start]:
        return Stored("float32", 32, joined_data(message.source, ranges, "float32"))
    number, source = next(
        ((n, each) for n in (_HALVES, _CODES, _SIGNED_CODES) if (each := message.slice(n)) and each.size), (0, None)
    )
    if source is None:
        return None
    if number == _HALVES:
        return Stored("float16", 16, RawData(source, "float16"))
    dtype, method = "int8" if number == _SIGNED_CODES else "uint8", message.message(_QUANTIZATION)
    plain = Stored(dtype, 8, RawData(source, dtype))
    if method is None:
        return plain if shape is None else plain._replace(fault="is raw bytes without a quantisation")
    bits = method.integer(_BITS)
    if not 1 <= bits <= 8 or (dtype == "int8" and bits != 8):
        return plain._replace(fault=f"has codes of {bits} bits")
    table = method.message(_TABLE)
    held = "uint4" if bits == 4 and not table else "uint8"  # ONNX has uint4, but can't index a table with it
    coded = plain if bits == 8 else Stored(f"uint{bits}", bits, _NarrowCodes(source, bits, held))
    if table:
        return _with_table(coded, table.floats(1))
    if linear := method.message(_LINEAR):
        return _with_scales(coded, linear.floats(1), linear.floats(2), shape or (coded.size,), channel_axis)
    return coded._replace(fault="has codes, but neither scales nor a table")


def _with_table(coded: Stored, table: list[float]) -> Stored:
    if len(table) != 2**coded.bits or coded.dtype == "int8":
        return coded._replace(fault=f"has a table of {len(table):,} entries for codes of {coded.dtype}")
    return coded._replace(quantization=Quantization(bits=coded.bits, signed=False, table=table, scheme="lookup table"))


def _with_scales(coded: Stored, scales: list[float], biases: list[float], shape: tuple[int, ...], axis: int) -> Stored:
    """Attach scales. Core ML has real = code × scale + bias, so the bias becomes a zero point, perhaps fractional."""
    biases = biases or [0.0] * len(scales)
    if len(scales) != len(biases) or len(scales) not in (1, shape[axis]):
        counts = f"{len(scales):,} scales and {len(biases):,} biases"
        return coded._replace(fault=f"has {counts}, but needs 1 or {shape[axis]:,} of each")
    zero_points = [-bias / scale + 0.0 if scale else 0.0 for scale, bias in zip(scales, biases, strict=True)]
    along = axis if len(scales) > 1 else None
    quantization = Quantization(scales, zero_points, along, None, coded.bits, coded.dtype == "int8", scheme="linear")
    if any(bias and not scale for scale, bias in zip(scales, biases, strict=True)):
        coded = coded._replace(data=_WithBiases(coded.data, scales, biases, math.prod(shape[axis + 1 :])))
    return coded._replace(quantization=quantization)


class _NarrowCodes(TensorData):
    """Codes of less than a byte, packed from the highest bit on and across bytes."""

    __slots__ = ("_bits", "_dtype", "_source")

    def __init__(self, source: Source, bits: int, dtype: str) -> None:
        """`dtype` is the type of the arrays that `read` returns."""
        self._dtype = dtype
        self._source = source
        self._bits = bits

    @property
    def nbytes(self) -> int:
        return self._source.size

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        first, skipped = divmod(start * self._bits, 8)
        length = count * self._bits
        data = np.frombuffer(self._source.read(first, -(-(skipped + length) // 8), "a tensor"), np.uint8)
        rows = np.unpackbits(data)[skipped : skipped + length].reshape(count, self._bits)
        codes: Array = np.packbits(rows, axis=1).reshape(count) >> (8 - self._bits)
        return from_bits(codes, self._dtype)


class _WithBiases(TensorData):
    """A weight with a constant channel. That channel's scale is 0, so no zero point can express its bias."""

    __slots__ = ("_biases", "_codes", "_run", "_scales")

    def __init__(self, codes: TensorData, scales: Sequence[float], biases: Sequence[float], run: int) -> None:
        """`run` consecutive elements belong to one channel."""
        self._codes = codes
        self._scales = scales
        self._biases = biases
        self._run = run

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes

    def read(self, start: int, count: int) -> Array:
        return self._codes.read(start, count)

    def read_real(self, start: int, count: int) -> Array:
        import numpy as np

        channels = np.arange(start, start + count) // self._run % len(self._scales)
        with np.errstate(all="ignore"):
            real = self.read(start, count).astype(np.float64) * np.take(self._scales, channels) + np.take(
                self._biases, channels
            )
            result: Array = real.astype(np.float32)
        return result
