"""Recording many small answers. A sample predicts their size, so that a file that will be too big is refused early."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Iterator

from netloupe.viewer.standalone.recording import Recording

Task = Callable[[], object]
"""A function that adds answers to a recording."""

_ONE_IN = 100
_STANDARD_ERRORS = 4


class Batch:
    def __init__(self, recording: Recording, tasks: Callable[[], Iterable[Task]]) -> None:
        """Run the sample now, and reserve room for the rest. `tasks` must yield the same tasks each time."""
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
        """Each task, with whether it is sampled. The choice is random, since every hundredth layer may be the same."""
        draw = random.Random(0).random
        return ((task, draw() * _ONE_IN < 1) for task in self._tasks())


def _least_size_of_the_rest(sample: list[int]) -> int:
    """A lower confidence bound on the size of the other tasks. A few large answers lower it rather than raise it."""
    return max(0, int((sum(sample) - _STANDARD_ERRORS * math.hypot(*sample)) * (_ONE_IN - 1)))
