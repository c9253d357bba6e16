"""Running statistics, which take one sample after another in a fixed amount of memory."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from netloupe.analysis.diff.measurements import Closeness, Histograms

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

MAX_BINS = 64
_MASK, _NARROW_MASK = -1e9, -1e4
"""Attention masks use numbers below these (the second in float16), which all stand for minus infinity."""


def decibels(signal: float, noise: float) -> float:
    """The ratio of two powers, in decibels."""
    if noise == 0:
        return math.inf
    return -math.inf if signal == 0 or math.isinf(noise) else 10 * (math.log10(signal) - math.log10(noise))


def power_ratio(snr: float) -> float:
    """The noise's power over the signal's, for a signal-to-noise ratio in decibels."""
    return float(10 ** (-snr / 10))


def finite_numbers(array: Array) -> Array:
    numbers = np.asarray(array, np.float64).reshape(-1)
    is_finite = np.isfinite(numbers)
    return numbers if is_finite.all() else numbers[is_finite]


def energy(numbers: Array) -> float:
    """The sum of the squares of a flat array."""
    return _dot(numbers, numbers)


def mean_square(array: Array) -> float:
    numbers = finite_numbers(array)
    return energy(numbers) / max(numbers.size, 1)


def _dot(first: Array, second: Array) -> float:
    """A dot product that avoids BLAS, whose spinning threads would take the processors from the runtimes."""
    return min(float(np.einsum("i,i", first, second)), 1e300)


class ErrorTally:
    """Accumulates the error between two sides' arrays. Powers are means over the elements finite on both sides."""

    def __init__(self) -> None:
        self.count = 0
        self.nans = 0
        """The number of elements that are NaN on one side only."""
        self.infinities = 0
        """The number of elements that differ because at least one side is infinite."""
        self.overflows = False
        """Whether some element is plus infinity on the right and finite on the left."""
        self._left = self._right = self._product = self._error = self._max_error = 0.0

    def add(self, left: Array, right: Array) -> None:
        ours, theirs = (np.asarray(array, np.float64).reshape(-1) for array in (left, right))
        is_finite = np.isfinite(ours) & np.isfinite(theirs)
        is_masked = (ours <= _MASK) & (theirs <= _NARROW_MASK)
        if is_masked.any():
            ours, theirs, is_finite = ours[~is_masked], theirs[~is_masked], is_finite[~is_masked]
        if not is_finite.all():
            a, b = ours[~is_finite], theirs[~is_finite]
            self.nans += int((np.isnan(a) != np.isnan(b)).sum())
            self.infinities += int(((a != b) & ~np.isnan(a) & ~np.isnan(b)).sum())
            self.overflows |= bool((np.isposinf(b) & np.isfinite(a)).any())
            ours, theirs = ours[is_finite], theirs[is_finite]
        error = ours - theirs
        self.count += error.size
        self._left += energy(ours)
        self._right += energy(theirs)
        self._product += _dot(ours, theirs)
        self._error += energy(error)
        self._max_error = max(self._max_error, float(np.abs(error).max(initial=0)))

    @property
    def is_finite(self) -> bool:
        return not self.nans and not self.infinities

    @property
    def is_empty(self) -> bool:
        return not self.count and self.is_finite

    @property
    def signal(self) -> float:
        return self._left / max(self.count, 1)

    @property
    def noise(self) -> float:
        return self._error / max(self.count, 1) if self.is_finite else math.inf

    def closeness(self, signal: float | None = None) -> Closeness:
        """The closeness so far. `signal` replaces the left's power as the reference for the noise."""
        norms = math.sqrt(self._left) * math.sqrt(self._right)
        cosine = 1.0 if not self.noise else self._product / norms if norms and self.is_finite else 0.0
        snr = decibels(self.signal if signal is None else signal, self.noise)
        return Closeness(snr, max(-1.0, min(cosine, 1.0)), self._max_error if self.is_finite else math.inf)


class RangeTally:
    """Accumulates how values fill, and overflow, a quantised range."""

    def __init__(self, bounds: tuple[float, float], step: float) -> None:
        self._bounds, self._step = bounds, step
        self.low, self.high = math.inf, -math.inf
        self._count = self._nonzero = self._clipped = 0
        self._signal = self._clipping = 0.0

    def add(self, array: Array) -> None:
        numbers = finite_numbers(array)
        if not numbers.size:
            return
        self.low, self.high = min(self.low, float(numbers.min())), max(self.high, float(numbers.max()))
        beyond = np.abs(numbers - np.clip(numbers, *self._bounds))
        self._count += numbers.size
        self._nonzero += int(np.count_nonzero(numbers))
        self._clipped += int((beyond > self._step).sum())
        self._signal += energy(numbers)
        self._clipping += energy(beyond)

    @property
    def span(self) -> float:
        """The width of the values seen, including zero, which every quantised range contains."""
        return max(self.high, 0.0) - min(self.low, 0.0)

    @property
    def nonzero_share(self) -> float:
        return self._nonzero / max(self._count, 1)

    @property
    def clipped_share(self) -> float:
        return self._clipped / max(self._count, 1)

    @property
    def signal(self) -> float:
        return self._signal / max(self._count, 1)

    @property
    def clipping_noise(self) -> float:
        return self._clipping / max(self._count, 1)


class HistogramTally:
    """Histograms of both sides with shared bins. The bin width is a power of two, so bins merge as the range grows."""

    def __init__(self) -> None:
        self._width = 0.0
        self._first = 0
        """The lowest bin begins at this multiple of the width."""
        self._low, self._high = math.inf, -math.inf
        self._counts: Array = np.zeros((2, 0), np.int64)

    def add(self, left: Array, right: Array) -> None:
        sides = [np.clip(finite_numbers(array), -1e300, 1e300) for array in (left, right)]
        ends = [float(end) for side in sides if side.size for end in (side.min(), side.max())]
        if not ends:
            return
        self._low, self._high = min(self._low, *ends), max(self._high, *ends)
        self._widen()
        for counts, side in zip(self._counts, sides, strict=True):
            counts += np.bincount(np.floor(side / self._width).astype(np.int64) - self._first, minlength=counts.size)

    def _widen(self) -> None:
        low, high = self._low, self._high
        least = max((high - low) / (MAX_BINS - 1), max(abs(low), abs(high)) * 2**-20, 2**-100)
        width = max(self._width, 2.0 ** math.ceil(math.log2(least)))
        first = math.floor(low / width)
        counts = np.zeros((2, math.floor(high / width) - first + 1), np.int64)
        for place, column in enumerate(self._counts.T, self._first):
            counts[:, math.floor(place * self._width / width) - first] += column
        self._width, self._first, self._counts = width, first, counts

    @property
    def is_constant(self) -> bool:
        return self._low == self._high

    def histograms(self) -> Histograms | None:
        if not self._counts.size:
            return None
        left, right = map(tuple, self._counts.tolist())
        return Histograms(self._first * self._width, (self._first + len(left)) * self._width, left, right)
