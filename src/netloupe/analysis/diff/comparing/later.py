"""Handles a kernel into which a converter has folded a scalar from the next operation.

That scalar is attention's scale, or the shift inside a hard sigmoid. The operation is rewritten without it, and is then
compared as usual.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import ONE, Affine
from netloupe.analysis.diff.comparing.edges import EdgeChecker
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.linear import Columns, Folded, closeness, compare_linear, folded_weights
from netloupe.analysis.diff.comparing.runs import RunFinder
from netloupe.analysis.diff.comparing.settings import agree
from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, number
from netloupe.analysis.diff.result import IncomparableError

_CLEARLY_CLOSER = 3
"""The gain in decibels by which folding the scalar must bring the weights closer."""


def fold_later(
    sides: Sequence[Folded], found: Findings, columns: Columns | None, edges: EdgeChecker, runs: RunFinder
) -> tuple[list[Folded], Findings] | None:
    """Compares differing kernels again with a later scalar folded in. `None` unless that explains the difference."""
    sides = [side._replace(after=runs.after(side.vertex, "affine")) for side in sides]
    ends = [[side.vertex, *side.after][-1] for side in sides]
    if any(len(end.readers) != 1 for end in ends):
        return None
    readers = [end.readers[0] for end in ends]
    best = None
    for side, moved in _candidates(sides, readers):
        tried = [each._replace(last=moved) if index == side else each for index, each in enumerate(sides)]
        again = compare_linear(tried[0], tried[1], columns)
        if again.is_equal or closeness(again) > closeness(found) + _CLEARLY_CLOSER:
            best, found = (side, tried), again
        if again.is_equal:
            break
    if best is None:
        return None
    side, tried = best
    _compensate(readers, side, tried[side].last)
    edges.other_results.update(ends)
    edges.other_inputs.update(node for reader in readers for node in reader.nodes)
    return tried, found


def _scale(vertex: Vertex) -> Constant | None:
    """The scale operand of attention's product of queries and keys. `None` for any other vertex."""
    return vertex.constants[0] if isinstance(vertex.op, ops.MatMul) and len(vertex.operands) == 3 else None


def _candidates(sides: Sequence[Folded], readers: Sequence[Vertex]) -> Iterator[tuple[int, Affine]]:
    """The scalars that may have been folded, each with the side whose kernel still lacks it."""
    for side, (own, other) in enumerate((readers, readers[::-1])):
        op = own.op
        is_hard_sigmoid = isinstance(op, ops.Activation) and op.function == "hard_sigmoid"
        if isinstance(op, ops.Activation) and is_hard_sigmoid and op.alpha and isinstance(other.op, ops.Clip):
            yield side, Affine(ONE, number(op.beta / op.alpha))
    ours, theirs = (scale and scale.scalar() for scale in map(_scale, readers))
    if ours and theirs and ours / theirs > 0 and readers[0].partner is readers[1] and not agree(ours, theirs):
        # The queries and the keys may each have taken its square root. Any other share is a change of the scale.
        for gain in (ours / theirs, (ours / theirs) ** 0.5, _typical_ratio(sides)):
            if gain and not agree(gain, 1.0):
                yield 0, Affine(number(gain, "float32"))


def _typical_ratio(sides: Sequence[Folded]) -> float | None:
    """The median magnitude of the right kernel over that of the left kernel."""
    import numpy as np

    try:
        ours, theirs = (np.median(np.abs(folded_weights(side)[0].load().array)) for side in sides)
    except IncomparableError:
        return None
    return float(theirs / ours) if 0 < ours < np.inf and 0 < theirs < np.inf else None


def _compensate(readers: Sequence[Vertex], side: int, moved: Affine) -> None:
    ours, theirs = map(_scale, readers)
    if ours and theirs:
        # The larger scale is the one that lost a factor. Restoring it lets a report show the models' true scales.
        if abs(ours.scalar() or 0) > abs(theirs.scalar() or 0):
            readers[0].read([*readers[0].edges, arithmetic("div", ours, moved.scale)])
        else:
            readers[1].read([*readers[1].edges, arithmetic("mul", theirs, moved.scale)])
    elif isinstance(op := readers[side].op, ops.Activation):
        readers[side].op = replace(op, beta=0.0)
