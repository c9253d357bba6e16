"""Arithmetic on every element of a weight, in reusable buffers.

A new array of a chunk's size may come straight from the system, whose page faults cost more than the arithmetic.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

CHUNK = 2**17
"""Elements in a chunk: few enough to stay in the processor's caches, and enough to make Python's overhead small."""

# BLAS starts threads for longer rows, and they cost more than they save.
_DOT_LENGTH = 4096
_LEAST_BYTES_TO_PAIR = 2**15


class Scratch:
    """The arrays in which the chunks of one weight are worked on."""

    def __init__(self) -> None:
        # One block of one size, whatever the weight's, so that the allocator hands the same pages to the next weight.
        block = np.empty(2 * CHUNK + CHUNK // 8)
        self._values, self._spare = block[:CHUNK], block[CHUNK : 2 * CHUNK]
        self._bytes = block[2 * CHUNK :].view(np.uint8)

    def as_float64(self, chunk: Array) -> Array:
        """Copies a chunk into the scratch array, as float64. The copy may be changed, and lasts until the next call."""
        values = self._values[: chunk.size]
        np.copyto(values, chunk, casting="unsafe")
        return values

    def floats(self, count: int) -> Array:
        return self._spare[:count]

    def bytes(self, count: int) -> Array:
        return self._bytes[:count]


def sum_of_squares(values: Array) -> float:
    """The sum of the squares of a flat float64 array."""
    whole = values.size - values.size % _DOT_LENGTH
    rows, rest = values[:whole].reshape(-1, 1, _DOT_LENGTH), values[whole:]
    return float((rows @ rows.transpose(0, 2, 1)).sum() + rest @ rest)


def count_bytes(values: Array, levels: int) -> Array:
    """How often each of the numbers below `levels` occurs in flat uint8 values."""
    if values.size < _LEAST_BYTES_TO_PAIR:
        return np.bincount(values, minlength=levels)
    # Counting is the slowest step, so count pairs of bytes, which take no longer than single ones.
    whole = values.size - values.size % 2
    pairs = np.bincount(values[:whole].view(np.uint16), minlength=levels * 256).reshape(levels, 256)[:, :levels]
    counts: Array = pairs.sum(0) + pairs.sum(1)
    counts[values[whole:]] += 1
    return counts
