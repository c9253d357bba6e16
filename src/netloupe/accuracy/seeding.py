"""Choosing seeded inputs that resemble the data on which a quantised model was calibrated.

A float model does not say whether it expects 0 to 1 or 0 to 255. Inputs of the wrong size would overflow the other
model's ranges, or hardly use them. So several kinds are tried, and the kind that fills the ranges best is taken.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from netloupe.accuracy.expectation import Expectation
from netloupe.accuracy.inputs import Inputs, Side
from netloupe.accuracy.points import Point
from netloupe.accuracy.ranges import Range, interval
from netloupe.model import Value
from netloupe.running import Sample, Session, to_stored

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

Draw = Callable[[np.random.Generator, tuple[int, ...]], "Array"]
"""Draws random numbers, mostly from 0 to 1, which are then scaled to an input's range."""
_MAX_MISFIT = 4.0
"""Caps a range's misfit, in bits, so that one range that is far off does not outweigh all others."""
_OVERFLOW_WEIGHT = 3.0
_CLEARLY_BETTER = 1.0
_BLUR = 9
_STANDARD_NORMAL = (-3.5, 3.5)
"""The range over which `_normal` has a standard deviation of 1."""


def _normal(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return np.asarray(0.5 + random.standard_normal(shape) / 7)


def _smooth(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Smooth noise in which neighbours are alike, as in an image or a sound."""
    numbers = np.asarray(random.standard_normal(shape))
    for axis in (axis for axis, size in enumerate(shape) if size > 2 * _BLUR):
        numbers = sum((np.roll(numbers, shift, axis) for shift in range(1, _BLUR)), numbers) / math.sqrt(_BLUR)
    return np.asarray(0.5 + numbers / 4)


_DRAWS: tuple[Draw, ...] = (_smooth, _normal, lambda random, shape: np.asarray(random.random(shape)))


def fitted_inputs(inputs: Inputs, points: Sequence[Point], sessions: Mapping[Side, Session]) -> Inputs:
    """Tries several distributions of random inputs, and returns the one that fits the quantised ranges best."""
    quantised: Side = "right" if _ranges(points, "right") else "left"
    reference: Side = "left" if quantised == "right" else "right"
    bounds = {point.pair.left: each.bounds for point, each in _ranges(points, quantised) if point.is_input}
    if not bounds or _ranges(points, reference):
        return inputs

    def misfit(candidate: Inputs) -> float:
        ranges = _ranges(points, quantised)
        wanted = list(dict.fromkeys(getattr(point, reference).value for point, _ in ranges))
        values = sessions[reference].run(getattr(candidate.pair(0), reference), wanted)
        for point, each in ranges:
            each.numbers.add(values[getattr(point, reference).value])
        return sum(_misfit(each) for _, each in ranges if not each.is_fixed)

    # Inputs drawn from the quantised range would hide a fault in that range, so prefer the other kinds.
    usual = [inputs, _drawn(inputs, dict.fromkeys(bounds, _STANDARD_NORMAL), _normal)]
    ranged = [_drawn(inputs, bounds, draw) for draw in _DRAWS]
    best = min([*usual, *ranged], key=lambda each: misfit(each) + _CLEARLY_BETTER * (each in ranged))
    if best in ranged:
        best.notes += [
            f"{value.name} is seeded within its quantised range, {interval(*ends)}, which only real data can check."
            for value, ends in bounds.items()
        ]
    return best


def _ranges(points: Sequence[Point], side: Side) -> list[tuple[Point, Range]]:
    """One model's ranges, with no values tallied yet, each with the point whose values arrive there."""
    found = []
    for point in points:
        expectation = Expectation(point)
        found += [*((point, each) for each in expectation.output_ranges), *expectation.input_ranges]
    return [(point, each) for point, each in found if each.side == side and each.width]


def _misfit(each: Range) -> float:
    """By how many bits the numbers overflow a range or fall short of it."""
    numbers, (low, high) = each.numbers, each.bounds
    if not numbers.span:
        return _MAX_MISFIT
    overflow = math.log2((max(numbers.high, high) - min(numbers.low, low)) / each.width)
    return min(_OVERFLOW_WEIGHT * overflow + max(math.log2(each.width / numbers.span), 0), _MAX_MISFIT)


def _drawn(inputs: Inputs, bounds: Mapping[Value, tuple[float, float]], draw: Draw) -> Inputs:
    def sample(index: int) -> Sample:
        arrays, random = dict(inputs.sample(index)), np.random.default_rng(index)
        for value, (low, high) in bounds.items():
            shares = np.clip(draw(random, arrays[value].shape), 0, 1)
            arrays[value] = to_stored(value, np.asarray(low + shares * (high - low), np.float32))
        return arrays

    return replace(inputs, sample=sample, notes=list(inputs.notes))
