"""OpenVINO's element types, and reading those that NumPy has no name for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.model import RawData, TensorData
from netloupe.model.dtypes import bit_width

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source

DTYPES = {
    **{f"{letters}{bits}": f"float{bits}" for letters in ("f", "fp") for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (1, 2, 3, 4, 6, 8, 16, 32, 64)},
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "nf4": "nf4",
    "bin": "uint1",
    "bool": "bool",
    "boolean": "bool",
    "string": "string",
}
"""The element types, by their spellings in attributes and in ports, in lower case."""
UNTYPED = ("", "dynamic", "undefined", "unspecified")
PACKED_BITS = {"uint1": 1, "uint3": 3, "uint6": 6, "nf4": 4}
"""The widths of the types that NumPy lacks. Layers see their elements as float32."""

# fmt: off
_NORMAL_FLOATS = (
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635, -0.18477343022823334,
    -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
    0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
)
# fmt: on


def bits_of(dtype: str | None) -> int | None:
    return PACKED_BITS.get(dtype or "") or bit_width(dtype)


def tensor_data(source: Source, dtype: str) -> TensorData:
    if dtype == "string":
        return _Strings(source)
    return _Packed(source, dtype) if dtype in PACKED_BITS else RawData(source, dtype)


class _Packed(TensorData):
    """A stream of bits. Single bits fill each byte from the top, and wider elements from the bottom."""

    __slots__ = ("_dtype", "_source")

    def __init__(self, source: Source, dtype: str) -> None:
        self._source = source
        self._dtype = dtype

    @property
    def nbytes(self) -> int:
        return self._source.size

    @property
    def follows_quantization(self) -> bool:
        """False for nf4, whose values are unevenly spaced, so that a scale does not give their rounding error."""
        return self._dtype != "nf4"

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        if self._dtype == "nf4":
            codes = RawData(self._source, "uint4").read(start, count).astype(np.uint8)
            return np.asarray(_NORMAL_FLOATS, np.float32)[codes]
        width = PACKED_BITS[self._dtype]
        first, skipped = divmod(start * width, 8)
        data = np.frombuffer(self._source.read(first, -(-(skipped + count * width) // 8), "a tensor"), np.uint8)
        bits = np.unpackbits(data, bitorder="big" if width == 1 else "little")[skipped : skipped + count * width]
        return np.packbits(bits.reshape(count, width), axis=1, bitorder="little").reshape(count)


class _Strings(TensorData):
    """A string tensor, stored as a count, the int32 offsets of each string and of the end, and then the text."""

    __slots__ = ("_source",)

    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def nbytes(self) -> int:
        return self._source.size

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        numbers = RawData(self._source, "int32")
        total = int(numbers.numbers(1)[0])
        count = max(min(count, total - start), 0)
        budget.spend(count, self._source.name)
        bounds = numbers.read(1 + start, count + 1).tolist()
        if bounds != sorted(bounds) or bounds[0] < 0:
            raise ModelError(f"{self._source.name}: the strings of a constant are out of order. The file is damaged.")
        text = self._source.read(4 * (total + 2) + bounds[0], bounds[-1] - bounds[0], "a constant's strings")
        ends = [bound - bounds[0] for bound in bounds]
        return np.array([text[ends[i] : ends[i + 1]].decode(errors="replace") for i in range(count)], object)
