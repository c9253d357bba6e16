"""Running both models, whole and then part by part, and tallying how far their values are apart."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from netloupe.accuracy.dump import Dump
from netloupe.accuracy.inputs import Inputs, SamplePair
from netloupe.accuracy.measurement import Measurement
from netloupe.accuracy.points import Point
from netloupe.accuracy.ranges import judge_ranges
from netloupe.accuracy.storage import largest_step
from netloupe.accuracy.tallies import finite_numbers, mean_square
from netloupe.model import Value, format_shape
from netloupe.progress import Progress
from netloupe.running import RunError, Session

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

BATCH_BYTES = 2**28
"""The most bytes of values kept for a batch of samples. Batching lets each layer be loaded once for all of them."""
_PROBED_NUMBERS = 256
_MAX_PROBES = 8
"""Most times that a small output is probed, to collect `_PROBED_NUMBERS` numbers."""


@dataclass
class _Trace:
    """What is kept of one sample's runs while the layers are run alone."""

    inputs: SamplePair
    left: dict[Value, Array]
    """The left model's values, in their stored types."""
    right_shapes: dict[Point, tuple[int, ...]] = field(default_factory=dict)
    dumped: dict[Point, Array] = field(default_factory=dict)
    """The dump's values, as real numbers in the left model's layout."""

    def real(self, point: Point) -> Array:
        return point.left.real(self.left[point.left.value])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.left.values(), *self.dumped.values()))


class Measurer:
    def __init__(self, points: Sequence[Point], left: Session, right: Session | Dump, progress: Progress) -> None:
        self.measurements = {point: Measurement(point) for point in points}
        self._left, self._right, self._progress = left, right, progress
        self._random = np.random.default_rng(0)

    def measure(self, inputs: Inputs) -> None:
        ranges = [each for measured in self.measurements.values() for each in measured.expectation.ranges]
        done, batch_size = 0, inputs.count
        while done < inputs.count:
            batch: list[_Trace] = []
            indices = range(done, min(done + batch_size, inputs.count))
            for index in self._progress(indices, len(indices), "Running both models"):
                batch.append(self._run_whole(index, inputs.pair(index)))
                if len(batch) * batch[0].nbytes >= BATCH_BYTES:
                    break
            done, batch_size = done + len(batch), len(batch)
            judge_ranges(ranges, is_seeded=inputs.is_seeded)
            stage = "Running each layer alone" + f" ({done:,} of {inputs.count:,} samples)" * (
                batch_size < inputs.count
            )
            for measured in self._progress(self.measurements.values(), len(self.measurements), stage):
                self._run_alone(measured, batch)
        judge_ranges(ranges, is_seeded=inputs.is_seeded)

    def _run_whole(self, index: int, inputs: SamplePair) -> _Trace:
        points, dump = self.measurements, self._right if isinstance(self._right, Dump) else None
        trace = _Trace(inputs, self._left.run(inputs.left, list(dict.fromkeys(p.left.value for p in points))))
        computed = {}
        if isinstance(self._right, Session):
            computed = self._right.run(inputs.right, list(dict.fromkeys(p.right.value for p in points)))
        for point, measured in points.items():
            ours = trace.real(point)
            if dump is None:
                theirs = point.right.real(computed[point.right.value])
            elif dump.holds(point.right):
                theirs = dump.read(point.right, index, ours.size)
                measured.note_type_of_dump(theirs)
            else:  # an input that is not in the dump
                theirs = point.right.real(point.right.stored(inputs.right[point.pair.right]))
            try:
                arranged = point.pair.to_left(theirs, ours.shape)
            except ValueError:
                measured.misfit = f"the shapes differ: {format_shape(ours.shape)} → {format_shape(theirs.shape)}"
                continue
            trace.right_shapes[point] = theirs.shape
            if dump:
                trace.dumped[point] = arranged
            if point.left.value.dtype == "string":  # such as a class label: each is either right or wholly wrong
                ours, arranged = np.ones(ours.shape), np.asarray(ours == arranged, np.float64)
                measured.why_not_alone = "it holds text"
            measured.add_accumulated(ours, arranged)
            if point.is_input:
                measured.add_alone(ours, arranged)
            for source, each in measured.expectation.input_ranges:
                each.numbers.add(trace.real(source))
        return trace

    def _run_alone(self, measured: Measurement, batch: Sequence[_Trace]) -> None:
        point = measured.point
        if point.is_input or measured.misfit or measured.why_not_alone:
            return
        if any(self.measurements[source].misfit for source in point.right_part.sources):
            measured.why_not_alone = "its input has another shape"
            return
        # Up to the first difference, the whole run has already given each layer equal inputs.
        is_exact = not any(self.measurements[each].accumulated.noise for each in (point, *point.right_part.sources))
        try:
            for trace in batch:
                if is_exact:
                    measured.add_alone(trace.real(point), trace.real(point))
                else:
                    self._run_sample_alone(measured, trace)
        except RunError as error:
            measured.why_not_alone = f"it could not be run alone: {error}"

    def _run_sample_alone(self, measured: Measurement, trace: _Trace) -> None:
        """Runs a point's layers on both sides with the inputs as the right stores them, so their rounding cancels."""
        point, given = measured.point, dict(trace.inputs.right)
        seen = {source: trace.dumped[source] for source in point.left_part.sources if source in trace.dumped}
        if isinstance(self._right, Session):
            for source in point.right_part.sources:
                ours = trace.real(source)
                stored = source.right.stored(source.pair.to_right(ours, trace.right_shapes[source]))
                given[source.right.value] = stored
                seen[source] = source.pair.to_left(source.right.real(stored), ours.shape)
        if any(np.isfinite(array).sum() < np.isfinite(trace.real(source)).sum() for source, array in seen.items()):
            measured.why_not_alone = "its input holds NaN or infinities"
            return
        inputs = {source: seen.get(source, trace.real(source)) for source in point.left_part.sources}
        is_usual = all(np.array_equal(array, trace.real(source)) for source, array in inputs.items())
        ours = trace.real(point) if is_usual else self._left_result(point, inputs, trace)
        try:
            if isinstance(self._right, Session):
                result = point.right.real(_run_part(self._right, given, point.right.value))
                theirs = point.pair.to_left(result, ours.shape)
            else:
                theirs = trace.dumped[point].reshape(ours.shape)
        except ValueError:
            measured.why_not_alone = "its shape depends on its input's numbers"
            return
        expectation, error = measured.expectation, mean_square(np.subtract(ours, theirs, dtype=np.float64))
        is_close = error <= expectation.float_noise * mean_square(ours)
        measured.add_alone(ours, theirs, 0.0 if is_close else self._probe(measured, inputs, ours, trace))

    def _left_result(self, point: Point, inputs: Mapping[Point, Array], trace: _Trace) -> Array:
        given = trace.inputs.left | {source.left.value: source.left.stored(array) for source, array in inputs.items()}
        return point.left.real(_run_part(self._left, given, point.left.value))

    def _probe(self, measured: Measurement, inputs: Mapping[Point, Array], result: Array, trace: _Trace) -> float:
        """Measures the noise in the left's result when its inputs get as much noise as the storage types explain.

        A layer may amplify noise a lot, as when large products cancel. Noise in a weight acts like noise in the input.
        """
        expectation, variances, boost = measured.expectation, {}, 1.0
        for source, array in inputs.items():
            if source.left.holds_real_numbers:
                largest = float(np.abs(finite_numbers(array)).max(initial=0))
                variance = expectation.code_noise * mean_square(array) + expectation.input_noise(source, largest)
                variance += mean_square(source.left.real(source.left.stored(array)) - array.astype(np.float64))
                variances[source] = variance + expectation.float_noise * np.square(array, dtype=np.float64)
                # Noise that is far below a code's step would be rounded away.
                for codes in source.left.ranges if variance else ():
                    boost = max(boost, largest_step(codes) ** 2 / 4 / variance)
        noises = []
        for _ in range(min(math.ceil(_PROBED_NUMBERS / max(result.size, 1)), _MAX_PROBES) if variances else 0):
            noisy = dict(inputs)
            for source, variance_of_each in variances.items():
                noise = np.sqrt(variance_of_each * boost) * self._random.standard_normal(inputs[source].shape)
                noisy[source] = np.asarray(inputs[source] + noise)
            probed = self._left_result(measured.point, noisy, trace)
            if probed.shape == result.shape:
                noises.append(mean_square(np.subtract(probed, result, dtype=np.float64)) / boost)
        return sum(noises) / max(len(noises), 1)


def _run_part(session: Session, given: Mapping[Value, Array], wanted: Value) -> Array:
    return given[wanted] if wanted in given else session.run_part(given, [wanted])[wanted]
