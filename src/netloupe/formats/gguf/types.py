"""ggml's element types. The table is ours, since the `gguf` package brings NumPy in and lags behind ggml."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class ElementType(NamedTuple):
    name: str
    block_length: int
    block_bytes: int


ELEMENT_TYPES: Mapping[int, ElementType] = {
    0: ElementType("float32", 1, 4),
    1: ElementType("float16", 1, 2),
    2: ElementType("Q4_0", 32, 18),
    3: ElementType("Q4_1", 32, 20),
    6: ElementType("Q5_0", 32, 22),
    7: ElementType("Q5_1", 32, 24),
    8: ElementType("Q8_0", 32, 34),
    9: ElementType("Q8_1", 32, 36),
    10: ElementType("Q2_K", 256, 84),
    11: ElementType("Q3_K", 256, 110),
    12: ElementType("Q4_K", 256, 144),
    13: ElementType("Q5_K", 256, 176),
    14: ElementType("Q6_K", 256, 210),
    15: ElementType("Q8_K", 256, 292),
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
    31: ElementType("Q4_0_4_4", 32, 18),
    32: ElementType("Q4_0_4_8", 32, 18),
    33: ElementType("Q4_0_8_8", 32, 18),
    34: ElementType("TQ1_0", 256, 54),
    35: ElementType("TQ2_0", 256, 66),
    39: ElementType("MXFP4", 32, 17),
    40: ElementType("NVFP4", 64, 36),
    41: ElementType("Q1_0", 128, 18),
    42: ElementType("Q2_0", 64, 18),
}

REMOVED_TYPES = frozenset({4, 5, 31, 32, 33, 36, 37, 38})
"""Type numbers that ggml no longer reads. Forks have reused 36 to 38, so those have no known size."""
