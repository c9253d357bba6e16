"""How stored codes stand for real numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class Quantization(Struct, frozen=True):
    """real = (code - zero_point) × scale, or `table[code]` where there is a table."""

    scale: Sequence[float] = (1.0,)
    """One for the tensor, one for each index along `axis`, or one for each block in row-major order."""
    zero_point: Sequence[float] = (0,)
    """One for all, or one for each scale."""
    axis: int | None = None
    block_size: int | None = None
    """The elements along `axis` that share a scale. Each index of the other axes then has scales of its own."""
    bits: int = 8
    signed: bool = True
    table: Sequence[float] | None = None
    scheme: str = ""
    """The format's own name for the method."""

    @property
    def code_range(self) -> tuple[int, int]:
        return (-(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1) if self.signed else (0, 2**self.bits - 1)

    @property
    def real_range(self) -> tuple[float, float] | None:
        """The lowest and highest number that a code can stand for."""
        if self.table is not None:
            ends = list(self.table)
        else:
            count, codes = max(len(self.scale), len(self.zero_point)), self.code_range
            scales, zeros = (part if len(part) > 1 else [*part] * count for part in (self.scale, self.zero_point))
            ends = [(code - zero) * scale for scale, zero in zip(scales, zeros, strict=False) for code in codes]
        ends = [float(end) for end in ends if math.isfinite(end)]
        return (min(ends), max(ends)) if ends else None

    def dequantize(self, codes: Array, start: int, shape: tuple[int, ...]) -> Array:
        """Real values for the flat codes that begin at element `start`. ValueError if the scales do not fit."""
        import numpy as np

        if self.table is not None:
            return np.asarray(self.table, np.float32)[codes]
        scale, zero = self._of_elements(start, codes.size, shape)
        with np.errstate(all="ignore"):
            real: Array = ((codes.astype(np.float64) - zero) * scale).astype(np.float32)
        return real

    def quantize(self, real: Array) -> Array:
        """The nearest codes, as floats and not yet clipped. ValueError if the scales do not fit."""
        import numpy as np

        if self.table is not None:
            raise ValueError("its codes are entries of a table")
        scale, zero = self._of_elements(0, real.size, real.shape)
        with np.errstate(all="ignore"):
            codes: Array = np.rint(real.reshape(-1).astype(np.float32) / scale.astype(np.float32)) + zero
        return codes.reshape(real.shape)

    def _of_elements(self, start: int, count: int, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The scale and the zero point of each element in a flat run, or one for all."""
        import numpy as np

        scale, zero = np.asarray(self.scale, np.float64), np.asarray(self.zero_point, np.float64)
        if max(scale.size, zero.size) > 1:
            group = self._groups(np.arange(start, start + count), shape, max(scale.size, zero.size))
            scale, zero = (values[group] if values.size > 1 else values for values in (scale, zero))
        return scale, zero

    def _groups(self, index: Array, shape: tuple[int, ...], count: int) -> Array:
        """Which scale each element takes."""
        if self.axis is None or not -len(shape) <= self.axis < len(shape):
            raise ValueError(f"its {count:,} scales have no axis")
        axis = self.axis % len(shape)
        length, inner = shape[axis], math.prod(shape[axis + 1 :])
        along: Array = index // inner % length
        expected = length
        if self.block_size:
            blocks = -(-length // self.block_size)
            along = (index // (inner * length) * blocks + along // self.block_size) * inner + index % inner
            expected = math.prod(shape[:axis]) * blocks * inner
        if not {len(self.scale), len(self.zero_point)} <= {1, expected}:
            raise ValueError(f"it has {count:,} scales where its shape needs {expected:,}")
        return along
