"""Quantisation parameters: how stored integers, called codes, map to real numbers."""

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
    """One scale for the whole tensor, one for each index along `axis`, or one for each block in row-major order."""
    zero_point: Sequence[float] = (0,)
    """One zero point for the whole tensor, or one for each scale."""
    axis: int | None = None
    block_size: int | None = None
    """How many elements along `axis` share a scale. Each index of the other axes then has scales of its own."""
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
        """The real values of a flat run of codes from element `start`. Raises ValueError if the scales do not fit."""
        import numpy as np

        if self.table is not None:
            return np.asarray(self.table, np.float32)[codes]
        scale, zero = self._scales_for_run(start, codes.size, shape)
        with np.errstate(all="ignore"):
            real = codes.astype(np.float64)
            real -= zero
            real *= scale
            return real.astype(np.float32)

    def quantize(self, real: Array) -> Array:
        """The nearest codes to `real`, as floats and not yet clipped. Raises ValueError if the scales do not fit."""
        import numpy as np

        if self.table is not None:
            raise ValueError("its codes are entries of a table")
        scale, zero = self._scales_for_run(0, real.size, real.shape)
        with np.errstate(all="ignore"):
            codes: Array = np.rint(real.reshape(-1).astype(np.float32) / scale.astype(np.float32)) + zero
        return codes.reshape(real.shape)

    def _scales_for_run(self, start: int, count: int, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The scales and zero points for a flat run of elements. Each array has one item per element, or
        a single one.
        """
        import numpy as np

        parts = self.scale, self.zero_point
        if max(map(len, parts)) <= 1:
            return np.asarray(self.scale, np.float64), np.asarray(self.zero_point, np.float64)
        if self.axis is None or not -len(shape) <= self.axis < len(shape):
            raise ValueError(f"its {max(map(len, parts)):,} scales have no axis")
        axis = self.axis % len(shape)
        length, inner = shape[axis], math.prod(shape[axis + 1 :])
        expected = math.prod(shape[:axis]) * -(-length // self.block_size) * inner if self.block_size else length
        if not set(map(len, parts)) <= {1, expected}:
            raise ValueError(f"it has {max(map(len, parts)):,} scales where its shape needs {expected:,}")
        run = range(start, start + count)
        scale, zero = (
            _spread(np.asarray(part), run, length, inner, self.block_size)
            if len(part) > 1
            else np.asarray(part, np.float64)
            for part in parts
        )
        return scale, zero


def _spread(numbers: Array, run: range, length: int, inner: int, block_size: int | None) -> Array:
    """Expand scales or zero points to one for each element of `run`.

    The quantised axis has `length` indices, each with `inner` elements. Dividing each element's index would take most
    of the time of dequantising, so the number for each stretch of elements is repeated instead.
    """
    import numpy as np

    if not run:
        return np.empty(0)
    if not block_size and inner == 1 and length <= len(run):
        return np.tile(np.roll(numbers, -run.start).astype(np.float64), -(-len(run) // length))[: len(run)]
    # All elements in a stretch have the same scale or zero point.
    stretch = inner if not block_size else math.gcd(block_size, length) if inner == 1 else 1
    firsts = np.arange(run.start - run.start % stretch, run.stop, stretch, dtype=np.int64)
    rows = firsts // inner
    outer = rows // length
    index = rows - outer * length
    if block_size:
        index = (outer * -(-length // block_size) + index // block_size) * inner + firsts - rows * inner
    chosen: Array = numbers[index].astype(np.float64)
    return (
        chosen if stretch == 1 else np.repeat(chosen, np.diff(firsts.clip(run.start), append=run.stop).astype(np.intp))
    )
