"""Where lines leave and enter the boxes of a piece, and the room for labels below each box."""

from __future__ import annotations

from netloupe.layout.piece.rows import Rows, Step
from netloupe.layout.piece.shape import Graph, Style

PORT_GAP = 12.0
CORNER = 8.0
"""No port is nearer than this to a card's side."""
LABEL_GAP = 5.0
LABEL_TOP = 3.0
FAN_HEIGHT = 14.0
BARE_TAIL = 10.0


class Ports:
    """The offsets of a piece's ports from the centre of each box. A straight step always uses the centre.

    Below a box is its tail: the space in which each of its values runs straight down beside its label. If the labels
    are wider than the box, the values fan out first.
    """

    def __init__(self, graph: Graph, rows: Rows, straight: list[Step], style: Style) -> None:
        self._graph, self._rows = graph, rows
        labels = graph.piece.labels
        self.label_sizes = [style.label_size(labels[edges[0]]) for edges in graph.value_edges]
        values = len(graph.value_edges)
        self.exits = [0.0] * values
        """For each value, the offset at which it leaves its box."""
        self.drops = [0.0] * values
        """For each value, the offset at which it runs down the tail."""
        self.label_lefts = [LABEL_GAP] * values
        self.entries = [0.0] * len(labels)
        """For each edge, the offset at which it meets its target."""
        lanes = [0.0] * (len(rows.ranks) - graph.count)
        self.lefts = [width / 2 for width in graph.piece.widths] + lanes
        """For each cell, how far it extends to the left, including its tail."""
        self.rights = self.lefts.copy()
        self.fans = [0.0] * graph.count
        self.tails = [0.0] * graph.count
        leaving = {step.upper: step.value for step in straight}
        entering = {step.lower: step for step in straight}
        for box in range(graph.count):
            if graph.outputs[box]:
                self._place_outputs(box, leaving.get(box))
        for box in range(graph.count):
            self._place_inputs(box, entering.get(box))

    def upper_offset(self, step: Step) -> float:
        return self.drops[step.value] if step.upper < self._graph.count else 0.0

    def lower_offset(self, step: Step) -> float:
        return self.entries[step.edge] if step.edge >= 0 else 0.0

    def _place_outputs(self, box: int, straight: int | None) -> None:
        graph = self._graph
        values = graph.outputs[box]
        fixed = [graph.leaves_at[graph.value_edges[value][0]] for value in values]
        if fixed[0] is not None:
            for value, offset in zip(values, fixed, strict=True):
                self.exits[value] = self.drops[value] = offset or 0.0
            return
        if len(values) > 1:
            self._spread(box, straight)
        for value in values:
            left, (width, height) = self.label_lefts[value], self.label_sizes[value]
            self.lefts[box] = max(self.lefts[box], -left, -self.drops[value])
            self.rights[box] = max(self.rights[box], left + width, self.drops[value])
            self.tails[box] = max(self.tails[box], self.fans[box] + LABEL_TOP + height)
        if graph.piece.widths[box]:
            self.tails[box] = max(self.tails[box], self.fans[box] + BARE_TAIL)

    def _spread(self, box: int, straight: int | None) -> None:
        """Place a box's values side by side, with their labels on the side away from the centre."""
        heading: dict[int, list[float]] = {value: [] for value in self._graph.outputs[box]}
        for step in self._rows.below[box]:
            heading[step.value].append(self._rows.places[step.lower] + step.lower_bias)
        values = sorted(heading, key=lambda value: sum(heading[value]) / len(heading[value]))
        middle = len(values) // 2 if straight is None else values.index(straight)
        leftwards, rightwards = values[:middle][::-1], values[middle + 1 :]
        (rightwards if middle else leftwards).insert(0, values[middle])
        for side, sign in ((leftwards, -1), (rightwards, 1)):
            reach = 0.0 if values[middle] in side[:1] else PORT_GAP
            for value in side:
                width = self.label_sizes[value][0]
                self.drops[value] = sign * reach
                self.label_lefts[value] = sign * (reach + LABEL_GAP) - (width if sign < 0 else 0)
                reach += width + PORT_GAP
        widest = max([abs(self.drops[value]) for value in values])
        squeeze = min(1.0, self._room(box) / widest)
        for value in values:
            self.exits[value] = self.drops[value] * squeeze
        if squeeze < 1:
            self.fans[box] = FAN_HEIGHT + min(widest // 12, 4 * FAN_HEIGHT)

    def _place_inputs(self, box: int, straight: Step | None) -> None:
        steps, places = self._rows.above[box], self._rows.places
        if steps and self._graph.enters_at[steps[0].edge] is not None:
            for step in steps:
                self.entries[step.edge] = self._graph.enters_at[step.edge] or 0.0
        elif len(steps) > 1:
            steps = sorted(steps, key=lambda step: (places[step.upper], self.upper_offset(step)))
            middle = (len(steps) - 1) / 2 if straight is None else steps.index(straight)
            gap = min(PORT_GAP, self._room(box) / max(middle, len(steps) - 1 - middle))
            for port, step in enumerate(steps):
                self.entries[step.edge] = (port - middle) * gap

    def _room(self, box: int) -> float:
        width = self._graph.piece.widths[box]
        return max(width / 2 - CORNER, width / 4)
