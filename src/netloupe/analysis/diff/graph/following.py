"""What the moves on an edge do together."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from netloupe.analysis.diff.elements.alignment import IDENTITY, Alignment, by_maps
from netloupe.analysis.diff.elements.maps import ElementMap, after_move
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.vertices import Move
from netloupe.analysis.diff.result import IncomparableError


def map_after(moves: Sequence[Move], start: ElementMap) -> ElementMap:
    """Raises IncomparableError if a size is not known."""

    def step(current: ElementMap, move: Move) -> ElementMap:
        shape = known_sizes(move.after.shape)
        if shape is None or current.shape != move.before.shape:
            raise IncomparableError("the sizes are not known")
        return after_move(current, move.op, move.output, shape)

    return functools.reduce(step, moves, start)


def own_alignment(moves: Sequence[Move]) -> Alignment | None:
    """Of a value, on the left, and what these moves make of it, on the right."""
    if not moves:
        return IDENTITY
    sizes = known_sizes(moves[0].before.shape)
    try:
        return (
            None if sizes is None else by_maps(ElementMap.identity(sizes), map_after(moves, ElementMap.identity(sizes)))
        )
    except IncomparableError:
        return None
