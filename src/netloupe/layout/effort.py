"""The count that bounds a layout's time and memory. A tangle costs far more than its cards and edges let on."""

from __future__ import annotations

from netloupe import limits

# A box or an edge is one step, on each attempt. In a piece that has to be drawn, each cell and line is several.
DRAWN = 3
POINTS_PER_STEP = 3


class Effort:
    def __init__(self, name: str) -> None:
        self._name = name
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.LAYOUT_STEPS.most:
            raise limits.LAYOUT_STEPS.refusal(self._name)
