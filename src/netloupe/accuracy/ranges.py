"""Whether the ranges of quantised values fit the numbers in them, and how much noise a range that fits would add."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from typing import Literal

from netloupe.accuracy.storage import largest_step
from netloupe.accuracy.tallies import RangeTally, power_ratio
from netloupe.model import Quantization

HEADROOM = 3.0
"""A range may be this many times as wide as the values seen, since it was calibrated on more data."""
CLIPPING_SNR = 30.0
"""The signal-to-noise ratio in decibels down to which clipping is accepted: calibration clips outliers on purpose."""
SEEDED_CLIPPING_SNR = 24.0
"""The lower `CLIPPING_SNR` for random inputs, which overflow even a good range a little more."""
_MAX_SHARED_HEADROOM = 4.0
_MIN_RANGES_FOR_MEDIAN = 5


class Range:
    """The quantised range at one place in a model, with statistics of the values that arrive there."""

    def __init__(self, codes: Quantization, side: Literal["left", "right"], *, is_inner: bool = False) -> None:
        self.codes, self.side = codes, side
        self.is_inner = is_inner
        """Whether a layer rounds its input here, and not its output."""
        self.bounds = codes.real_range or (0.0, 0.0)
        self.step = largest_step(codes)
        self.numbers = RangeTally(self.bounds, self.step)
        self.is_fixed = False
        """Whether the layer's function fixes the range, as for a softmax, so that using little of it is no fault."""
        self.counterpart: Range | None = None
        """The range that the left model has for the same value."""
        self.fitting_step = self.step
        """The step of a range that just fits the values, if that is finer than `step`. `judge_ranges` sets it."""
        self.clipping_snr = CLIPPING_SNR

    @property
    def width(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @property
    def rounding_noise(self) -> float:
        """The rounding noise of a range that fits. Zeros, as after a ReLU, have an exact code and add none."""
        return self.fitting_step**2 / 12 * self.numbers.nonzero_share

    @property
    def allowed_clipping_noise(self) -> float:
        return min(self.numbers.clipping_noise, self.numbers.signal * power_ratio(self.clipping_snr))

    @property
    def clips(self) -> bool:
        return self.numbers.clipped_share > 0 and self.numbers.clipping_noise > self.allowed_clipping_noise

    @property
    def crushes(self) -> bool:
        return self.fitting_step < self.step / 2

    def fault(self) -> str:
        """What is wrong with the range, as text. Empty if it fits the values."""
        whose = "the left model's" if self.side == "left" else "its"
        name = f"{whose} {'input ' * self.is_inner}range, {interval(*self.bounds)},"
        numbers = interval(self.numbers.low, self.numbers.high)
        if self.clips:
            return f"{name} clips {_percent(self.numbers.clipped_share)} of the values, which run from {numbers}"
        if not self.crushes:
            return ""
        used = round(max(self.numbers.high, 0) / self.step) - round(min(self.numbers.low, 0) / self.step) + 1
        left_with = f"{used:,} of {2**self.codes.bits:,} codes"
        return f"{name} is too wide: the scale {self.step:.3g} crushes values from {numbers} to {left_with}"


def interval(low: float, high: float) -> str:
    return f"{low + 0.0:.4g} to {high + 0.0:.4g}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share * 100:.2g}%"


def _shared_spans(ranges: Iterable[Range]) -> dict[tuple[float, float], float]:
    """The span of all values in each range, by bounds. Values that share a range, as in a concat, fill it together."""
    ends: dict[tuple[float, float], tuple[float, float]] = {}
    for each in ranges:
        low, high = ends.get(each.bounds, (0.0, 0.0))
        ends[each.bounds] = min(low, each.numbers.low), max(high, each.numbers.high)
    return {bounds: high - low for bounds, (low, high) in ends.items()}


def judge_ranges(ranges: Sequence[Range], *, is_seeded: bool) -> None:
    """Sets each range's `fitting_step` and `clipping_snr` from the values seen so far."""
    spans = _shared_spans(ranges)
    slack = [(high - low) / span for (low, high), span in spans.items() if span]
    # If most ranges are hardly used, the inputs are weaker than the calibration's, and no one range is at fault.
    typical = statistics.median(slack) if len(slack) >= _MIN_RANGES_FOR_MEDIAN else 1.0
    headroom = HEADROOM * min(max(typical, 1.0), _MAX_SHARED_HEADROOM)
    for each in ranges:
        each.clipping_snr = SEEDED_CLIPPING_SNR if is_seeded else CLIPPING_SNR
        span = spans[each.bounds]
        if each.is_fixed or not span or not each.width:
            each.fitting_step = each.step
        else:
            width = max(each.counterpart.width, span) if each.counterpart else span * headroom
            each.fitting_step = each.step * min(width / each.width, 1.0)
