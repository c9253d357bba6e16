"""The measurements taken at one point, and the noise that is expected there."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from netloupe.accuracy.expectation import Expectation
from netloupe.accuracy.points import Point
from netloupe.accuracy.storage import float_noise
from netloupe.accuracy.tallies import ErrorTally, HistogramTally, mean_square

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

SUSPECT_FACTOR = 10.0
"""A layer is a suspect if it adds this many times the noise that is expected of it: 10 dB more."""
_MIN_NUMBERS_TO_TELL_FLOAT16 = 16


class Measurement:
    """Accumulates one point's statistics. It takes arrays of real numbers in the left model's layout."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self.expectation = Expectation(point)
        self.accumulated, self.alone, self.histogram = ErrorTally(), ErrorTally(), HistogramTally()
        self.misfit = ""
        """How the two values differ in size, if they do. Nothing is measured then."""
        self.why_not_alone = ""
        self.largest = 0.0
        """The largest magnitude among the left model's values."""
        self._samples = 0
        self._probed_noise = self._clipping_noise = 0.0

    def add_accumulated(self, left: Array, right: Array) -> None:
        self.accumulated.add(left, right)
        self.histogram.add(left, right)
        self.largest = max(self.largest, float(np.abs(left.astype(np.float64)).max(initial=0)))
        for each in self.expectation.output_ranges:
            if each.side == "right" or self.point.is_input:
                each.numbers.add(left)

    def add_alone(self, left: Array, right: Array, probed_noise: float = 0.0) -> None:
        """Adds one run with equal inputs. `probed_noise` is the left's response to the input noise that is expected."""
        self.alone.add(left, right)
        self._samples += 1
        self._probed_noise += probed_noise
        for each in self.expectation.output_ranges:
            if each.side == "right":
                self._clipping_noise += mean_square(left - np.clip(left.astype(np.float64), *each.bounds))
            elif not self.point.is_input:
                each.numbers.add(right)  # the left's own numbers are already rounded

    def note_type_of_dump(self, array: Array) -> None:
        """Expects float16 noise if a dumped array fits float16: a device may compute in it and write float32 files."""
        if array.dtype.kind != "f" or self.point.right.ranges:
            return
        is_conclusive = array.size >= _MIN_NUMBERS_TO_TELL_FLOAT16 or self.point.output is not None
        if array.dtype == np.float16 or (is_conclusive and np.array_equal(array.astype(np.float16), array)):
            layers = max(len(self.point.right_part.nodes), 1)
            self.expectation.float_noise = max(self.expectation.float_noise, float_noise("float16") * layers)

    @property
    def signal(self) -> float:
        """The power against which the layer's own noise is measured. Corrupted inputs may lower the isolated run's."""
        return max(self.accumulated.signal, self.alone.signal)

    @property
    def expected_noise(self) -> float:
        expectation, samples = self.expectation, max(self._samples, 1)
        ranges = expectation.output_ranges
        relative = (expectation.float_noise + expectation.code_noise) * self.signal
        rounding = sum(each.rounding_noise + each.allowed_clipping_noise for each in ranges)
        # Clipping of the left model's own values is the range's fault. Extra clipping from corrupted inputs is not.
        own_clipping = sum(each.numbers.clipping_noise for each in ranges if each.side == "right")
        clipping = max(self._clipping_noise / samples - own_clipping, 0.0)
        return max(relative, self._probed_noise / samples) + rounding + clipping

    @property
    def exceeds_expectation(self) -> bool:
        """Whether the layer alone is too noisy. If it is fine in the whole model, its inputs were just mispaired."""
        expected = self.expected_noise
        return bool(self.misfit) or (self.alone.noise > SUSPECT_FACTOR * expected and self.accumulated.noise > expected)
