"""The first pass over a weight: counts, moments and ranges."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from netloupe.analysis.statistics.arithmetic import Scratch, sum_of_squares
from netloupe.analysis.statistics.channels import Channels

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class ChannelRanges(Struct, frozen=True):
    """The range of the finite values in each channel. A channel without any has the range 0 to 0."""

    axis: int
    low: Array
    high: Array

    @property
    def peaks(self) -> Array:
        """The largest magnitude in each channel."""
        peaks: Array = np.maximum(np.abs(self.low), np.abs(self.high))
        return peaks


class Summary(Struct, frozen=True):
    """A weight's counts and moments. `min`, `max`, `mean` and `deviation` cover the finite values, or are `None`."""

    count: int
    zeros: int
    nans: int
    infinities: int
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    deviation: float | None = None
    channels: ChannelRanges | None = None

    @property
    def peak(self) -> float:
        """The largest finite magnitude."""
        return max(abs(self.min or 0.0), abs(self.max or 0.0))


class _Moments:
    """A running mean and sum of squared deviations, merged by chunk to avoid the cancellation of plain sums."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self.squares = 0.0

    def add(self, values: Array, total: float, spare: Array) -> None:
        """`values` are finite, and `total` is their sum."""
        if not values.size:
            return
        mean = total / values.size
        power, offset = sum_of_squares(values), total * mean
        # If the mean is small beside the spread, as in most weights, subtracting it afterwards loses at most one bit.
        is_centred = 2 * offset <= power < math.inf
        squares = power - offset if is_centred else sum_of_squares(np.subtract(values, mean, out=spare[: values.size]))
        step, share = mean - self.mean, values.size / (self.count + values.size)
        self.squares += squares + self.count * share * step * step
        self.mean += step * share
        self.count += values.size


def summarize(chunks: Iterable[Array], channels: Channels | None, scratch: Scratch) -> Summary:
    """Summarises a weight from its `chunks`, which are flat arrays of at most `CHUNK` elements."""
    moments = _Moments()
    count = zeros = nans = 0
    low = np.full(channels.length if channels else 1, np.nan)
    high = low.copy()
    for chunk in chunks:
        values = finite = scratch.as_float64(chunk)
        mask = scratch.bytes(values.size).view(bool)
        # NumPy compares float32 fastest, and narrower floats only slowly.
        compared = chunk if chunk.dtype == np.float32 else values
        zeros += int(np.count_nonzero(np.equal(compared, 0, out=mask)))
        if not math.isfinite(total := float(values.sum())):
            nans += int(np.count_nonzero(np.isnan(values, out=mask)))
            finite = values[np.isfinite(values, out=mask)]
            total, compared = float(finite.sum()), values
            np.copyto(values, np.nan, where=np.logical_not(mask, out=mask))
        moments.add(finite, total, scratch.floats(values.size))
        for span, block in channels.blocks(compared, count) if channels else [(slice(1), compared[None, None])]:
            low[span] = np.fmin(low[span], np.fmin.reduce(block, axis=(0, 2)))
            high[span] = np.fmax(high[span], np.fmax.reduce(block, axis=(0, 2)))
        count += values.size
    counts = count, zeros, nans, count - moments.count - nans
    if not moments.count:
        return Summary(*counts)
    deviation = math.sqrt(moments.squares / moments.count)
    return Summary(
        *counts,
        min=float(np.fmin.reduce(low)),
        max=float(np.fmax.reduce(high)),
        # The sums of float64 values near the type's limit overflow.
        mean=moments.mean if math.isfinite(moments.mean) else None,
        deviation=deviation if math.isfinite(deviation) else None,
        channels=ChannelRanges(channels.axis, _or_zero(low), _or_zero(high)) if channels else None,
    )


def _or_zero(ends: Array) -> Array:
    return np.where(np.isnan(ends), 0.0, ends)
