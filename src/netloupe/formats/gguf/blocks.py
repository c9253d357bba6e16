"""The values of block-quantised tensors.

The `gguf` package decodes most types. Those that some of its supported versions lack are decoded here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from netloupe.model import TensorData
from netloupe.model.dtypes import from_bits

if TYPE_CHECKING:
    from netloupe.formats.gguf.types import ElementType
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source


class BlockData(TensorData):
    """Blocks of quantised codes, each with its own scales. NumPy has no type for them, so reading dequantises them."""

    __slots__ = ("_source", "_type")

    def __init__(self, source: Source, type: ElementType) -> None:
        self._source = source
        self._type = type

    @property
    def nbytes(self) -> int:
        return self._source.size

    def read(self, start: int, count: int) -> Array:
        import gguf
        import numpy as np

        name, length, size = self._type
        if not count:
            return np.empty(0, np.float32)
        first, last = start // length, -(-(start + count) // length)
        data = np.frombuffer(self._source.read(first * size, (last - first) * size, "a tensor"), np.uint8)
        with np.errstate(all="ignore"):
            if name in _DECODERS:
                values = _DECODERS[name](data.reshape(-1, size)).ravel()
            else:
                values = gguf.dequantize(data, gguf.GGMLQuantizationType[name])
        return values[start - first * length :][:count]


def _floats(data: Array, dtype: str) -> Array:
    """Rows of bytes, read as numbers of this type."""
    return from_bits(data.copy(), dtype).astype("float32")


def _fields(data: Array, bits: int) -> Array:
    """The codes in each row of bytes, low bits first."""
    import numpy as np

    codes: Array = data[:, :, None] >> np.arange(0, 8, bits, dtype=np.uint8) & 2**bits - 1
    return codes.reshape(len(data), -1).astype(np.float32)


def _fp4(data: Array) -> Array:
    """Decode FP4 values. In each row of bytes, the low nibbles hold the first half and the high nibbles the rest."""
    import numpy as np

    return _floats(np.hstack([data & 15, data >> 4]), "float4_e2m1fn")


def _nvfp4(blocks: Array) -> Array:
    """Decode NVFP4 blocks: four scales, then eight bytes for each scale.

    ggml's scales are E4M3 without a sign or a NaN, and 0x7F is zero.
    """
    import numpy as np

    codes = blocks[:, :4].reshape(-1, 1)
    exponents, fractions = codes.astype(np.int32) >> 3 & 15, (codes & 7).astype(np.float32) / 8
    scales = np.ldexp(fractions + (exponents > 0), np.maximum(exponents, 1) - 7) * (codes != 0x7F)
    values: Array = scales * _fp4(blocks[:, 4:].reshape(-1, 8))
    return values


# Each decoder takes one row of bytes for each block. A block starts with its scale.
_DECODERS: Mapping[str, Callable[[Array], Array]] = {
    "Q1_0": lambda blocks: _floats(blocks[:, :2], "float16") * (2 * _fields(blocks[:, 2:], 1) - 1),
    "Q2_0": lambda blocks: _floats(blocks[:, :2], "float16") * (_fields(blocks[:, 2:], 2) - 1),
    "Q8_1": lambda blocks: _floats(blocks[:, :2], "float16") * _floats(blocks[:, 4:], "int8"),
    "Q8_K": lambda blocks: _floats(blocks[:, :4], "float32") * _floats(blocks[:, 4:260], "int8"),
    "MXFP4": lambda blocks: _floats(blocks[:, :1], "float8_e8m0fnu") * _fp4(blocks[:, 1:]),
    "NVFP4": _nvfp4,
}
