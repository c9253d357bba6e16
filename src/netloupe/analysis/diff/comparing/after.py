"""Compares the affine vertices that follow two kernels directly, for when folding is impossible or unnecessary."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.analysis.diff.comparing.affine import ONE, Affine, affine_of_run, compare_affine
from netloupe.analysis.diff.comparing.axes import OperandAxes
from netloupe.analysis.diff.comparing.groups import Findings, Group
from netloupe.analysis.diff.comparing.runs import Run
from netloupe.analysis.diff.comparing.tracing import LOST
from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import IncomparableError


def have_equal_affine_runs(group: Group, after: Sequence[Run], with_biases: bool = False) -> bool:
    """Whether the affine runs after a group's two kernels are equal. `with_biases` includes each kernel's own bias."""
    if not all(after):
        return False
    left, right, found = group.left[0], group.right[0], Findings()
    try:
        ours, theirs = (affine_of_run(run, run[0].edges[0].moves) for run in after)
        if with_biases:
            ours, theirs = _bias(left).then(ours), _bias(right).then(theirs)
        axes = OperandAxes(next(iter(group.layouts), LOST).alignment, left.outputs[0], right.outputs[0])
        compare_affine(found, ours, theirs, axes)
    except IncomparableError:
        return False
    return found.is_equal


def _bias(vertex: Vertex) -> Affine:
    bias, rank = (*vertex.operands, None)[2], len(vertex.outputs[0].shape or ())
    if bias is None:
        return Affine()
    if not (isinstance(bias, Constant) and rank):
        raise IncomparableError
    return Affine(ONE, bias.along(getattr(vertex.op, "layout", "").find("c"), rank))
