"""The second pass over a weight, which needs its ranges: the histogram, and what int8 would do to it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from netloupe.analysis.statistics.channels import Channels
from netloupe.analysis.statistics.summary import Summary

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_BINS = 64
_INT8_STEPS = 127


class Histogram(Struct, frozen=True):
    """The finite values, from the least, `low`, to the greatest, `high`. A bin starts every `width`."""

    low: float
    high: float
    counts: list[int]
    width: float
    step: float
    """The distance between the values that can occur, such as 1 for integers; 0 if any value can."""

    def span(self, first: int, last: int) -> tuple[float, float]:
        """The least and the greatest value that these bins can hold."""
        end = self.high if last >= len(self.counts) - 1 else self._start(last + 1) - self.step
        return self._start(first), end

    def _start(self, index: int) -> float:
        return 2 * (self.low / 2 + index * (self.width / 2))  # halved, since a float64 range's width may overflow


class Int8Noise(Struct, frozen=True):
    """Signal-to-noise ratios in decibels under symmetric int8; infinite where nothing would be lost."""

    per_tensor: float
    per_channel: float | None


class Binning:
    def __init__(self, low: float, high: float, step: float | None) -> None:
        """Values that lie `step` apart get bins that each hold equally many levels, so that no comb appears."""
        self._low, self._high = low, high
        self._step = step if step and (high - low) / step < 2**53 else 0.0
        if self._step:
            levels = round((high - low) / self._step) + 1
            self._levels_per_bin = -(-levels // _BINS)
            bins = -(-levels // self._levels_per_bin)
            self._width = self._levels_per_bin * self._step
        else:
            bins = _BINS if high > low else 1
            self._width = high / bins - low / bins
        self._counts = np.zeros(bins, np.int64)

    def add(self, finite: Array) -> None:
        bins = self._counts.size
        if self._step:
            places = np.rint((finite - self._low) / self._step) // self._levels_per_bin
        else:
            # Halved, since the width of a float64 range may overflow.
            places = (finite / 2 - self._low / 2) / (self._high / 2 - self._low / 2 or 1.0) * bins
        self._counts += np.bincount(places.astype(np.intp).clip(0, bins - 1), minlength=bins)

    def result(self) -> Histogram:
        return Histogram(self._low, self._high, self._counts.tolist(), self._width, self._step)


class Int8Trial:
    """Rounds to int8 with one scale, and with one for each channel. Powers are in units of the tensor's step."""

    def __init__(self, summary: Summary, channels: Channels | None) -> None:
        self._peak = summary.peak
        self._channels = channels
        peaks = summary.channels.peaks / summary.peak if summary.channels else np.ones(0)
        self._steps = np.where(peaks > 0, peaks, 1.0)[:, None]
        self._signal = self._tensor_noise = self._channel_noise = 0.0

    def add(self, values: Array, start: int) -> None:
        """`values` has zeros in place of those that are not finite."""
        scaled = values / self._peak * _INT8_STEPS
        self._signal += _power(scaled)
        self._tensor_noise += _power(scaled - np.rint(scaled))
        for span, block in self._channels.blocks(scaled, start) if self._channels else ():
            steps = self._steps[span]
            self._channel_noise += _power(block - np.rint(block / steps) * steps)

    def result(self) -> Int8Noise:
        per_channel = self._decibels(self._channel_noise) if self._channels else None
        return Int8Noise(self._decibels(self._tensor_noise), per_channel)

    def _decibels(self, noise: float) -> float:
        # Anything fainter is the rounding of this arithmetic itself.
        return 10 * math.log10(self._signal / noise) if noise > self._signal * 1e-24 else math.inf


def _power(values: Array) -> float:
    flat = values.ravel()
    return float(np.einsum("i,i", flat, flat))
