"""Judges the measurements: which layers are suspects, and whether each output is as accurate as it should be."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from netloupe.accuracy.causes import cause_of, edits_of
from netloupe.accuracy.expectation import NON_COMPUTING, SATURATING
from netloupe.accuracy.measurement import SUSPECT_FACTOR, Measurement
from netloupe.accuracy.points import Point
from netloupe.accuracy.tallies import decibels
from netloupe.analysis.diff import Diff
from netloupe.analysis.diff.measurements import LayerAccuracy, OutputAccuracy
from netloupe.analysis.diff.pairs import ValuePair
from netloupe.catalog import kinds
from netloupe.inference import lowering_of
from netloupe.model.shape import element_count
from netloupe.model.text import list_some

MARGIN = 3.0
"""Decibels by which an output may fall below what rounding explains. At 3, half of its noise is unexplained."""
FLOOR = 6.0
"""No storage type explains an output below this many decibels: its error is half as large as the output itself."""
_HIDE_ERRORS = SATURATING | NON_COMPUTING | kinds.MOVES | {"argmax", "argmin", "top_k"}
"""The kinds of layers that can hide an error. For an output of these, the values before them are judged too."""


class Judge:
    def __init__(self, measurements: Mapping[Point, Measurement], result: Diff) -> None:
        self._measurements, self._edits = measurements, edits_of(result)
        self._matched = {node for match in result.matches for node in match.left}
        self._explained_shares: dict[Point, float] = {}
        """The fraction of each point's accumulated noise that rounding to the storage types explains."""
        self._overflows: dict[Point, Point] = {}
        """The first overflow upstream of each point. It is tracked because a CPU without float16 may hide it."""
        for point, measured in measurements.items():
            self._explained_shares[point] = self._explained_share(measured)
            earlier = [self._overflows[each] for each in point.right_part.sources if each in self._overflows]
            if earlier or measured.accumulated.overflows:
                self._overflows[point] = earlier[0] if earlier else point
        self._misread = {point: source for point in measurements if (source := self._misread_source(point))}
        """Maps each point that is inaccurate only because of its input's scale to the point that has that scale."""
        self._misreaders = {source: point for point, source in self._misread.items()}

    def _sources(self, point: Point) -> list[Measurement]:
        return [self._measurements[source] for source in point.right_part.sources]

    def _explained_share(self, measured: Measurement) -> float:
        """The explained fraction of a point's noise, from what its layers add and what they inherit."""
        total, sources = measured.accumulated.noise, self._sources(measured.point)
        if measured.misfit or math.isinf(total):
            return 0.0
        if not total:
            return 1.0
        if measured.why_not_alone:
            # The layer's own noise is not known, so assume that it amplifies its inputs' by a typical factor.
            inherited = sum(_relative_noise(source) for source in sources) * measured.signal * SUSPECT_FACTOR
            own = max(total - inherited, 0.0)
        else:
            own = min(measured.alone.noise, total) if any(map(_relative_noise, sources)) else total
        is_explained = own <= SUSPECT_FACTOR * measured.expected_noise and not measured.exceeds_expectation
        explained = own if is_explained else min(own, measured.expected_noise)
        return (explained + (total - own) * self._inherited_share(sources)) / total

    def _inherited_share(self, sources: list[Measurement]) -> float:
        """The explained fraction of the inputs' noise, weighted by absolute noise (sums) or relative, if lower."""
        shares = [self._explained_shares.get(source.point, 1.0) for source in sources]
        if any(source.misfit or not source.accumulated.is_finite for source in sources):
            return 0.0
        means = []
        for weights in ([source.accumulated.noise for source in sources], list(map(_relative_noise, sources))):
            total = sum(weights)
            means.append(sum(w * share for w, share in zip(weights, shares, strict=True)) / total if total else 1.0)
        return min(means)

    def layer(self, point: Point) -> LayerAccuracy:
        names = point.left.value.name, point.right.value.name
        if point.unavailable:
            return LayerAccuracy(*names, unmeasured=point.unavailable)
        measured = self._measurements[point]
        if measured.misfit:
            is_first = not any(source.misfit for source in self._sources(point)) and _has_fixed_size(point)
            cause = cause_of(measured, self._edits) if is_first else ""
            return LayerAccuracy(*names, is_suspect=is_first, cause=cause, unmeasured=measured.misfit)
        if measured.accumulated.is_empty:
            return LayerAccuracy(*names, unmeasured="it holds no finite numbers for these inputs")
        is_alone = not measured.why_not_alone
        is_suspect = is_alone and measured.exceeds_expectation
        is_changed = bool(point.match and point.match.changes and measured.alone.noise)
        cause = cause_of(measured, self._edits) if is_suspect or is_changed else ""
        if is_suspect and not cause:
            own = point.match.left if point.match else ()
            if earlier := [node.name for node in point.left_part.nodes if node in self._matched and node not in own]:
                cause = f"it could only be measured together with {list_some(earlier)}"
        if source := self._misread.get(point):
            is_suspect, cause = False, f"it suffers from the scale of its input {source.right.value.name}"
        elif (reader := self._misreaders.get(point)) and not is_suspect:
            harm = f"{reader.right_part.nodes[-1].name}, which reads it, was made for another scale"
            is_suspect, cause = True, "; ".join(filter(None, (cause, harm)))
        return LayerAccuracy(
            *names,
            accumulated=measured.accumulated.closeness(),
            alone=measured.alone.closeness(measured.signal) if is_alone else None,
            expected_snr=decibels(measured.signal, measured.expected_noise) if is_alone else None,
            is_suspect=is_suspect,
            cause=cause,
            histograms=measured.histogram.histograms(),
            unmeasured=measured.why_not_alone,
        )

    def _misread_source(self, point: Point) -> Point | None:
        """The input point whose wrong scale explains this point's error, if there is one.

        An integer kernel takes its bias in units of its input's scale, and a layer that passes codes through takes that
        scale for its output.
        """
        measured, changes = self._measurements[point], point.match.changes if point.match else ()
        ours, theirs = (
            [each for node in part.nodes for each in node.weights if each.role == "bias" and each.quantization]
            for part in (point.left_part, point.right_part)
        )
        is_exposed = theirs or any(lowering_of(node).inexact for node in point.right_part.nodes)
        if not is_exposed or not measured.exceeds_expectation or any("bias" not in each.name for each in changes):
            return None
        keeps_codes = len(ours) == len(theirs) and all(
            a.has_data and b.has_data and np.array_equal(a.numpy(), b.numpy())
            for a, b in zip(ours, theirs, strict=True)
        )
        for source in self._sources(point):
            for each in source.expectation.output_ranges:
                is_rescaled = each.counterpart is not None and each.counterpart.step != each.step
                if (keeps_codes and is_rescaled) or (source.exceeds_expectation and each.fault()):
                    return source.point
        return None

    def output(self, point: Point, pair: ValuePair, min_snr: float | None) -> OutputAccuracy:
        names = pair.left.name, pair.right.name
        measured = self._measurements.get(point)
        if measured and measured.misfit and _has_fixed_size(point):
            return OutputAccuracy(*names, failure=measured.misfit)
        layer = self.layer(point)
        if measured is None or layer.accumulated is None:
            return OutputAccuracy(*names, unmeasured=layer.unmeasured)
        limit = self._limit(measured) if min_snr is None else min_snr
        return OutputAccuracy(*names, layer.accumulated, limit, self._failure(measured, min_snr))

    def _limit(self, measured: Measurement) -> float:
        tally = measured.accumulated
        explained = tally.noise * self._explained_shares[measured.point] if tally.is_finite else 0.0
        return decibels(tally.signal, max(explained, measured.expected_noise)) - MARGIN

    def _failure(self, measured: Measurement, min_snr: float | None) -> str:
        if not measured.accumulated.is_finite:
            return "it holds NaN or infinities on one side only"
        if overflow := self._overflows.get(measured.point):
            return f"it is computed from {overflow.right.value.name}, which overflows"
        snr, scores = measured.accumulated.closeness().snr, self._scores(measured)
        if min_snr is not None:
            # The distance between two indices means nothing, so judge the scores that they were chosen from.
            judged = [measured] if measured.point.left.holds_real_numbers or not scores else scores
            worst = min(judged, key=_snr)
            return "" if _snr(worst) >= min_snr else f"{_subject(worst, measured)} below the limit that was given"
        for each in (measured, *scores):
            if each.accumulated.noise and (_snr(each) < self._limit(each) or self._is_unexplained(each)):
                return f"{_subject(each, measured)} worse than the storage types explain"
        if snr < FLOOR and any(_snr(each) < FLOOR for each in scores or [measured]):
            return "its rounding errors add up to half its size or more"
        return ""

    def _is_unexplained(self, measured: Measurement) -> bool:
        """Whether a value with no signal has unexplained noise. Its ratio can't show that, being minus infinity."""
        tally = measured.accumulated
        is_silent = not tally.signal or not tally.is_finite
        return is_silent and tally.noise > measured.expected_noise and self._explained_shares[measured.point] < 0.5

    def _scores(self, output: Measurement) -> list[Measurement]:
        """The scores behind an output that can hide errors: a softmax, an index, or numbers that are all the same."""
        scores, waiting = [], [output]
        for measured in waiting:
            point, sources = measured.point, self._sources(measured.point)
            hides = all(node.kind in _HIDE_ERRORS for node in point.left_part.nodes)
            if sources and (hides or not point.left.holds_real_numbers or measured.histogram.is_constant):
                waiting += [source for source in sources if source not in waiting]
            elif measured is not output and not measured.misfit:
                scores.append(measured)
        return scores


def _snr(measured: Measurement) -> float:
    return measured.accumulated.closeness().snr


def _subject(worst: Measurement, output: Measurement) -> str:
    if worst is output:
        return "it is"
    return f"it is computed from {worst.point.left.value.name}, which at {_snr(worst):.1f} dB is"


def _relative_noise(measured: Measurement) -> float:
    tally = measured.accumulated
    return min(tally.noise / tally.signal, 1e30) if tally.signal else float(tally.noise > 0)


def _has_fixed_size(point: Point) -> bool:
    """Whether a point's size is independent of the data, unlike the number of detections, for example."""
    nodes = (*point.left_part.nodes, *point.right_part.nodes)
    is_known = element_count(point.left.value.shape) is not None
    return is_known or not any(node.kind in kinds.DETECTION or node.kind in ("non_zero", "unique") for node in nodes)
