"""The first pass over a weight: counts, moments and ranges."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from netloupe.analysis.statistics.channels import Channels

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class ChannelRanges(Struct, frozen=True):
    """Of the finite values. A channel without any has the range 0 to 0."""

    axis: int
    low: Array
    high: Array

    @property
    def peaks(self) -> Array:
        """The largest magnitude in each channel."""
        peaks: Array = np.maximum(np.abs(self.low), np.abs(self.high))
        return peaks


class Summary(Struct, frozen=True):
    """`min`, `max`, `mean` and `deviation` are of the finite values, and `None` if there are none."""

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
    """Merges the mean and the squared distances from it chunk by chunk, which does not cancel as plain sums do."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self.squares = 0.0
        self.low, self.high = math.inf, -math.inf

    def add(self, values: Array) -> None:
        if not values.size:
            return
        mean = float(values.mean())
        distances = values - mean
        step, share = mean - self.mean, values.size / (self.count + values.size)
        self.squares += float(np.square(distances, out=distances).sum()) + self.count * share * step * step
        self.mean += step * share
        self.count += values.size
        self.low, self.high = min(self.low, float(values.min())), max(self.high, float(values.max()))


def summarize(chunks: Iterable[Array], channels: Channels | None) -> Summary:
    """`chunks` are flat float64 runs."""
    moments = _Moments()
    count = zeros = nans = 0
    low = np.full(channels.length if channels else 0, np.nan)
    high = low.copy()
    for values in chunks:
        is_finite = np.isfinite(values)
        zeros += int(np.count_nonzero(values == 0))
        if is_finite.all():
            moments.add(values)
        else:
            nans += int(np.count_nonzero(np.isnan(values)))
            moments.add(values[is_finite])
            values = np.where(is_finite, values, np.nan)
        for span, block in channels.blocks(values, count) if channels else ():
            low[span] = np.fmin(low[span], np.fmin.reduce(block, axis=(0, 2)))
            high[span] = np.fmax(high[span], np.fmax.reduce(block, axis=(0, 2)))
        count += values.size
    counts = count, zeros, nans, count - moments.count - nans
    if not moments.count:
        return Summary(*counts)
    deviation = math.sqrt(moments.squares / moments.count)
    return Summary(
        *counts,
        min=moments.low,
        max=moments.high,
        # The sums of float64 values near the type's limit overflow.
        mean=moments.mean if math.isfinite(moments.mean) else None,
        deviation=deviation if math.isfinite(deviation) else None,
        channels=ChannelRanges(channels.axis, np.nan_to_num(low), np.nan_to_num(high)) if channels else None,
    )
