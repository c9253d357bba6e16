"""The second pass over a weight, which needs its ranges: the histogram, and what int8 would do to it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from netloupe.analysis.statistics.arithmetic import Scratch, count_bytes, sum_of_squares
from netloupe.analysis.statistics.channels import Channels
from netloupe.analysis.statistics.summary import Summary

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_BINS = 64
_INT8_STEPS = 127
_SAFE_MAGNITUDE = 2.0**500
"""Numbers from 1 / this up to this can be squared, subtracted and inverted in float64 without overflow."""


class Histogram(Struct, frozen=True):
    """A histogram of the finite values, from the least (`low`) to the greatest (`high`), in bins of `width`."""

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


def safe_factor(peak: float) -> float:
    """A power of two that brings a weight with this peak to a safe magnitude. It is 1 for all but extreme float64."""
    return 2.0**-600 if peak > _SAFE_MAGNITUDE else 2.0**600 if 0 < peak < 1 / _SAFE_MAGNITUDE else 1.0


class Binning:
    def __init__(self, low: float, high: float, step: float | None, factor: float) -> None:
        """Chooses the bins. Values that lie `step` apart get equally many levels in each bin, to avoid aliasing.

        `add` takes the values multiplied by `factor`.
        """
        self._low, self._high, self._factor = low, high, factor
        self._step = step if step and (high - low) / step < 2**53 else 0.0
        if self._step:
            levels = round((high - low) / self._step) + 1
            self._levels_per_bin = -(-levels // _BINS)
            bins = -(-levels // self._levels_per_bin)
            self._width = self._levels_per_bin * self._step
        else:
            bins = _BINS if high > low else 1
            self._width = high / bins - low / bins
            # Rounded up, so that a value on the edge between two bins lands in the upper one.
            self._bins_per_unit = math.nextafter(bins / (high * factor - low * factor or 1.0), math.inf)
        self._counts = np.zeros(bins + 1, np.int64)  # the greatest value lies on the last bin's upper edge

    def add(self, finite: Array, scratch: Scratch) -> None:
        places = np.subtract(finite, self._low * self._factor, out=scratch.floats(finite.size))
        if self._step:
            places /= self._step * self._factor
            np.rint(places, out=places)
            places /= self._levels_per_bin
        else:
            places *= self._bins_per_unit
        bins = scratch.bytes(finite.size)
        np.copyto(bins, places, casting="unsafe")
        self._counts += count_bytes(bins, self._counts.size)

    def result(self) -> Histogram:
        *counts, last, on_edge = self._counts.tolist()
        return Histogram(self._low, self._high, [*counts, last + on_edge], self._width, self._step)


class Int8Trial:
    """Simulates int8 quantisation, per tensor and per channel. Powers are in units of the per-tensor step."""

    def __init__(self, summary: Summary, channels: Channels | None, factor: float) -> None:
        """`add` takes the values multiplied by `factor`."""
        self._steps_per_unit = _INT8_STEPS / (summary.peak * factor)
        self._channels = channels
        peaks = summary.channels.peaks / summary.peak if summary.channels else np.ones(0)
        steps = np.where(peaks > 1 / _SAFE_MAGNITUDE, peaks, 1.0)  # a smaller channel adds negligible noise
        self._gains, self._weights = 1 / steps[:, None], steps * steps
        self._signal = self._tensor_noise = self._channel_noise = 0.0

    def add(self, values: Array, start: int, scratch: Scratch) -> None:
        """Adds a chunk, in which non-finite values must be zeros. `values` is overwritten."""
        values *= self._steps_per_unit
        self._signal += sum_of_squares(values)
        self._tensor_noise += sum_of_squares(_rounding_errors(values, scratch))
        for span, block in self._channels.blocks(values, start) if self._channels else ():
            block *= self._gains[span]
            errors = _rounding_errors(block, scratch)
            self._channel_noise += float(np.einsum("j,j", np.einsum("ijk,ijk->j", errors, errors), self._weights[span]))

    def result(self) -> Int8Noise:
        per_channel = self._decibels(self._channel_noise) if self._channels else None
        return Int8Noise(self._decibels(self._tensor_noise), per_channel)

    def _decibels(self, noise: float) -> float:
        # Any smaller noise is just the rounding error of this calculation.
        return 10 * math.log10(self._signal / noise) if noise > self._signal * 1e-24 else math.inf


def _rounding_errors(values: Array, scratch: Scratch) -> Array:
    errors: Array = np.rint(values, out=scratch.floats(values.size).reshape(values.shape))
    errors -= values
    return errors
