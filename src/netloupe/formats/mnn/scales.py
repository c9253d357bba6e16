"""The scales of a quantised filter. Each applies to an equally long run of the flattened codes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.model import Quantization, RawData
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class Scales:
    """Scales for real = code × scale + offset. With minima, each is preceded by the real value of code `lowest`."""

    __slots__ = ("_data", "_factor", "_lowest", "_stored", "has_minima")

    def __init__(
        self, source: Source, dtype: str = "float32", *, has_minima: bool = False, lowest: int = 0, factor: float = 1.0
    ) -> None:
        self._data = RawData(source, dtype)
        self._stored = source.size // (2 if dtype == "float16" else 4)
        self.has_minima = has_minima
        self._lowest = lowest
        self._factor = factor

    def __len__(self) -> int:
        return self._stored // (1 + self.has_minima)

    @property
    def nbytes(self) -> int:
        return self._data.nbytes

    def _rows(self, first: int, count: int) -> Array:
        width = 1 + self.has_minima
        return self._data.read(first * width, count * width).astype("float32").reshape(count, width)

    def _lines(self, first: int, count: int) -> tuple[Array, Array]:
        """The scales and offsets of `count` runs, from run `first` on."""
        import numpy as np

        rows, factor = self._rows(first, count), np.float32(self._factor)
        with np.errstate(all="ignore"):
            offsets = rows[:, 0] - self._lowest * rows[:, 1] if self.has_minima else np.zeros(count, np.float32)
            return rows[:, -1] * factor, offsets * factor

    def dequantize(self, codes: Array, start: int, total: int) -> Array:
        """Real numbers for the codes that begin at `start`, of `total` in all."""
        import numpy as np

        if not codes.size:
            return codes.astype(np.float32)
        run, end = total // len(self), start + codes.size
        first, last = start // run, -(-end // run)
        lengths: Array = np.diff(np.clip(np.arange(first, last + 1) * run, start, end))
        scales, offsets = self._lines(first, last - first)
        with np.errstate(all="ignore"):
            real: Array = codes * np.repeat(scales, lengths)
            return real + np.repeat(offsets, lengths) if self.has_minima else real

    def have_zero_points(self) -> bool:
        """Whether zero points can express every run. They can't for a constant run, whose scale is 0."""
        if not self.has_minima:
            return True
        scales, offsets = self._lines(0, len(self))
        return not offsets[scales == 0].any()

    def codes_of_zero(self, bits: int) -> Array:
        """For each run, the code that a sparse filter leaves out."""
        import numpy as np

        minima, scales = self._rows(0, len(self)).T
        with np.errstate(all="ignore"):
            steps = np.nan_to_num(np.where(scales > 1e-6, -minima / scales, 0)).clip(-(2**15), 2**15)
        codes: Array = (np.trunc(steps + np.copysign(0.5, steps)).astype(np.int32) - 2 ** (bits - 1)).astype(np.int8)
        return codes

    def describe(self, shape: tuple[int, ...], bits: int) -> Quantization:
        """The scales as a `Quantization`. Runs shorter than an output channel become blocks, with repeated scales."""
        count, taps = len(self), math.prod(shape[2:])
        run = math.prod(shape) // count
        block: int | None = None
        if count in (1, shape[0]):
            axis, shown, repeats, copies = 0, count, 1, 1
        elif run % taps == 0:
            block = math.gcd(run // taps, shape[1])
            axis, repeats, copies = 1, run // taps // block, taps
            shown = count * repeats * copies
        else:
            block = math.gcd(run, shape[-1])
            axis, shown, repeats, copies = len(shape) - 1, count * (run // block), run // block, 1

        def spread(is_zero_point: bool) -> Array:
            import numpy as np

            scales, offsets = self._lines(0, count)
            with np.errstate(all="ignore"):
                numbers = np.where(scales == 0, 0, -offsets / scales) if is_zero_point else scales
            return np.repeat(numbers, repeats * copies)

        zero_points = LazyNumbers(shown, lambda: spread(True)) if self.has_minima else (0,)
        scheme = "asymmetric" if self.has_minima else "symmetric"
        return Quantization(LazyNumbers(shown, lambda: spread(False)), zero_points, axis, block, bits, scheme=scheme)
