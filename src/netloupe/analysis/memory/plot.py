"""A timeline reduced to the columns of a plot, for the terminal, JSON and the viewer alike."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import NamedTuple

from netloupe.analysis.memory.lifetimes import Buffer
from netloupe.analysis.memory.usage import Timeline
from netloupe.model import Fact, Graph, Shape


class Column(NamedTuple):
    """One column of the plot. It shows the maximum of some consecutive layers, so that no spike is lost."""

    step: int
    """The first of the column's layers that reaches its maximum."""
    nbytes: int
    is_complete: bool
    """False if a value of unknown size is alive during any of the column's layers."""


def columns(timeline: Timeline, most: int) -> list[Column]:
    """The plot's columns: one for each layer or, if there are more layers than `most`, that many of equal width."""
    alive, unknown = timeline.alive, _unknown_counts(timeline)
    count = min(most, len(alive))
    found = []
    for start, end in pairwise(len(alive) * place // (count or 1) for place in range(count + 1)):
        nbytes = max(alive[start:end])
        found.append(Column(alive.index(nbytes, start, end), nbytes, not any(unknown[start:end])))
    return found


def plotted_shape(graph: Graph, buffer: Buffer) -> Shape | None:
    """A buffer's shape, with the numbers that the plot takes for the free sizes."""
    sized = graph.sample_costs()
    if sized is None or buffer.shape is None:
        return buffer.shape
    # To evaluate a dimension, ask for the bytes of a uint8 vector of that length.
    lengths = (sized.nbytes(Fact((dim,), "uint8")) for dim in buffer.shape)
    return tuple(None if length is None else max(0, length.at(sized.typical)) for length in lengths)


def unknown_values(timeline: Timeline) -> int:
    return 0 if timeline.peak.is_complete else timeline.sizes.count(None)


def is_worth_plotting(timeline: Timeline) -> bool:
    """Whether a plot is worth showing. With most sizes unknown, it would only mislead."""
    return timeline.peak.node is not None and 2 * unknown_values(timeline) <= len(timeline.sizes)


def _unknown_counts(timeline: Timeline) -> list[int]:
    """For each layer, how many values of unknown size are alive. Empty if there are none."""
    if timeline.peak.is_complete:
        return []
    changes = [0] * (len(timeline.alive) + 1)
    for buffer, size in zip(timeline.buffers, timeline.sizes, strict=True):
        if size is None:
            changes[buffer.first] += 1
            changes[buffer.last + 1] -= 1
    return list(accumulate(changes))
