"""The work budget that bounds a layout's time and memory. A tangled graph costs far more than its size suggests."""

from __future__ import annotations

from netloupe import limits

# Costs in steps. An edge costs one step in each attempt.
BOX = 5
DRAWN = 3  # a cell or a line of a piece that has no drawing yet
POINTS_PER_STEP = 3


class Effort:
    def __init__(self, name: str) -> None:
        self._name = name
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.LAYOUT_STEPS.most:
            raise limits.LAYOUT_STEPS.refusal(self._name)
