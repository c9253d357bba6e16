"""Many small answers. A sample foretells their size, so that a file that will be too big is refused early."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Iterator

from netloupe.viewer.standalone.recording import Recording

Task = Callable[[], object]
"""Adds answers to a recording."""

_ONE_IN = 100
_STANDARD_ERRORS = 4


class Batch:
    def __init__(self, recording: Recording, tasks: Callable[[], Iterable[Task]]) -> None:
        """Does the sample at once, and reserves room for the rest. `tasks` gives the same ones each time."""
        self._recording = recording
        self._tasks = tasks
        self.left = 0
        sizes = []
        for task, is_sampled in self._drawn():
            if is_sampled:
                before = recording.size
                task()
                sizes.append(recording.size - before)
            else:
                self.left += 1
        recording.reserve(_least_size_of_the_rest(sizes))

    def rest(self) -> Iterator[Task]:
        self._recording.reserve(0)
        return (task for task, is_sampled in self._drawn() if not is_sampled)

    def _drawn(self) -> Iterator[tuple[Task, bool]]:
        """By lot, since every hundredth layer of a network may be the same one."""
        draw = random.Random(0).random
        return ((task, draw() * _ONE_IN < 1) for task in self._tasks())


def _least_size_of_the_rest(sample: list[int]) -> int:
    """A lower confidence bound. A few large answers in the sample widen the error by more than they add."""
    return max(0, int((sum(sample) - _STANDARD_ERRORS * math.hypot(*sample)) * (_ONE_IN - 1)))
