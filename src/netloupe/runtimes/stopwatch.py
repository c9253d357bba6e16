"""Timing a model layer by layer, for runtimes that have no profiler in Python."""

from __future__ import annotations

from collections.abc import Callable

from netloupe.runtimes.messages import Arrays


class Stopwatch:
    def __init__(self, time_layers: Callable[[Arrays], list[float]]) -> None:
        """`time_layers` runs the model once, and gives the seconds of each layer."""
        self._time_layers = time_layers
        self._runs: list[list[float]] = []

    def __call__(self, arrays: Arrays) -> Arrays:
        self._runs.append(self._time_layers(arrays))
        return ()

    def report(self) -> list[list[float]]:
        return self._runs
