"""ggml's element types. The table is ours, since importing the `gguf` package would bring NumPy in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from netloupe.errors import ModelError
from netloupe.model import TensorData

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source


class ElementType(NamedTuple):
    name: str
    block_length: int
    block_bytes: int
    is_decodable: bool = True


ELEMENT_TYPES: Mapping[int, ElementType] = {
    0: ElementType("float32", 1, 4),
    1: ElementType("float16", 1, 2),
    2: ElementType("Q4_0", 32, 18),
    3: ElementType("Q4_1", 32, 20),
    6: ElementType("Q5_0", 32, 22),
    7: ElementType("Q5_1", 32, 24),
    8: ElementType("Q8_0", 32, 34),
    9: ElementType("Q8_1", 32, 36, is_decodable=False),
    10: ElementType("Q2_K", 256, 84),
    11: ElementType("Q3_K", 256, 110),
    12: ElementType("Q4_K", 256, 144),
    13: ElementType("Q5_K", 256, 176),
    14: ElementType("Q6_K", 256, 210),
    15: ElementType("Q8_K", 256, 292, is_decodable=False),
    16: ElementType("IQ2_XXS", 256, 66),
    17: ElementType("IQ2_XS", 256, 74),
    18: ElementType("IQ3_XXS", 256, 98),
    19: ElementType("IQ1_S", 256, 50),
    20: ElementType("IQ4_NL", 32, 18),
    21: ElementType("IQ3_S", 256, 110),
    22: ElementType("IQ2_S", 256, 82),
    23: ElementType("IQ4_XS", 256, 136),
    24: ElementType("int8", 1, 1),
    25: ElementType("int16", 1, 2),
    26: ElementType("int32", 1, 4),
    27: ElementType("int64", 1, 8),
    28: ElementType("float64", 1, 8),
    29: ElementType("IQ1_M", 256, 56),
    30: ElementType("bfloat16", 1, 2),
    34: ElementType("TQ1_0", 256, 54),
    35: ElementType("TQ2_0", 256, 66),
    39: ElementType("MXFP4", 32, 17),
    40: ElementType("NVFP4", 64, 36),
    41: ElementType("Q1_0", 128, 18, is_decodable=False),
}


class BlockData(TensorData):
    """Blocks of codes, each with its own scales. NumPy has no type for them, so they always come dequantised."""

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

        name, length, size, _ = self._type
        if not count:
            return np.empty(0, np.float32)
        first, last = start // length, -(-(start + count) // length)
        blocks = np.frombuffer(self._source.read(first * size, (last - first) * size, "a tensor"), np.uint8)
        try:
            with np.errstate(all="ignore"):
                values: Array = gguf.dequantize(blocks, gguf.GGMLQuantizationType[name])
        except (KeyError, NotImplementedError):
            raise ModelError(f"{self._source.name}: {name} needs a newer gguf package: pip install -U gguf") from None
        return values[start - first * length :][:count]
