"""Folding the affine vertices just before two kernels into them, as converters do with an input's scale."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from netloupe.analysis.diff.comparing.affine import ZERO, Affine, affine_of_run
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.linear import Columns, Folded, compare_linear, kernel_snr
from netloupe.analysis.diff.comparing.runs import Run
from netloupe.analysis.diff.graph.vertices import Edge
from netloupe.analysis.diff.result import IncomparableError

_MAX_TRIES = 16


def best_scaling(
    sides: Sequence[Folded], earlier: Sequence[Run], edges: Sequence[Edge], columns: Columns | None, bar: float
) -> tuple[tuple[Run, ...], Findings] | None:
    """Finds how much of the `earlier` runs to fold into the kernels, and returns those vertices with the findings.

    It prefers a folding that makes the weights equal, and then the one whose kernels are closest, if their
    signal-to-noise ratio exceeds `bar` decibels.
    """
    best = None
    for runs in _suffix_pairs(earlier):
        found = _with_earlier(sides, runs, edges, columns)
        if found and found.is_equal:
            return runs, found
        if found and kernel_snr(found) > bar:
            best, bar = (runs, found), kernel_snr(found)
    return best


def _with_earlier(
    sides: Sequence[Folded], earlier: Sequence[Run], edges: Sequence[Edge], columns: Columns | None
) -> Findings | None:
    """Compares the weights with the preceding affine vertices folded in. `None` if those can't be folded."""
    try:
        scalings = [_without_zero_shift(affine_of_run(run)) for run in earlier]
    except IncomparableError:
        return None
    for scaling, run, edge, side in zip(scalings, earlier, edges, sides, strict=True):
        is_moved = edge.moves or any(vertex.edges[0].moves for vertex in run[1:])
        if is_moved and (scaling.scale.size != 1 or scaling.shift.size != 1):
            return None
        # Padding is neither scaled nor shifted, so only a scale can be folded past it, and only if it is zeros.
        pad = None if edge is side.vertex.edges[0] else side.vertex.edges[0].source.op
        fills = getattr(pad, "value", 0), getattr(side.vertex.op, "pad_value", 0)
        if run and (any(fills) or (pad and scaling.shift is not ZERO)):
            return None
    ours, theirs = (side._replace(before=scaling) for side, scaling in zip(sides, scalings, strict=True))
    return compare_linear(ours, theirs, columns)


def _suffix_pairs(runs: Sequence[Run]) -> list[tuple[Run, ...]]:
    """Pairs of suffixes of two runs, the longest first, since a converter folds as many vertices as it can."""
    ends = itertools.product(*([run[start:] for start in range(len(run) + 1)] for run in runs))
    return sorted(filter(any, ends), key=lambda each: -sum(map(len, each)))[:_MAX_TRIES]


def _without_zero_shift(affine: Affine) -> Affine:
    return Affine(affine.scale) if affine.shift.only_value() == 0 else affine
