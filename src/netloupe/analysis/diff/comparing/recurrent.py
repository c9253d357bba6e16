"""Comparing two recurrent layers. Their lowerings have already put the gates in one order."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import ZERO, plus
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.settings import field_changes
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.moves import Take
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import IncomparableError

_NAMES = (
    *("input", "weight", "recurrent weight", "bias", "lengths", "initial state", "initial cell state"),
    *("peepholes", "projection", "projection bias", "norms"),
)
_ZERO_IF_LEFT_OUT = ("bias", "initial state", "initial cell state", "peepholes", "projection bias")
_SIGMOID, _TANH = ops.Activation("sigmoid"), ops.Activation("tanh")
_USUAL_ACTIVATIONS = {"rnn": (_TANH,), "gru": (_SIGMOID, _TANH), "lstm": (_SIGMOID, _TANH, _TANH)}


def compare_recurrent(
    found: Findings, left: ops.Recurrent, right: ops.Recurrent, operands: Sequence[tuple[Operand, Operand]]
) -> None:
    a, b = (replace(op, activations=op.activations or _USUAL_ACTIVATIONS[op.cell]) for op in (left, right))
    found.changes += field_changes(a, b, ("activations",) if a.cell != b.cell else ())
    if (a.cell, a.hidden_size, a.directions) != (b.cell, b.hidden_size, b.directions):
        return
    for name, (ours, theirs) in zip(_NAMES, operands, strict=False):
        if isinstance(ours, Edge) or isinstance(theirs, Edge) or ours is theirs:
            continue
        if name == "bias":
            for own, other in zip(_biases(a, ours), _biases(a, theirs), strict=True):
                compare_constants(found, name, own, other, broadcasts=True)
        elif name in _ZERO_IF_LEFT_OUT:
            compare_constants(found, name, ours or ZERO, theirs or ZERO, broadcasts=True)
        else:
            compare_constants(found, name, ours, theirs)


def _biases(op: ops.Recurrent, bias: Constant | None) -> list[Constant]:
    """The biases to compare: each gate's two are summed, except where a GRU resets after its product."""
    is_apart = op.cell == "gru" and op.linear_before_reset
    if bias is None:
        return [ZERO] * (3 if is_apart else 1)
    if not bias.has_values or len(bias.sizes) != 2:
        return [bias] * (3 if is_apart else 1)
    directions, half = bias.sizes[0], bias.sizes[1] // 2
    if not half:
        raise IncomparableError("a bias does not fit its layer")
    summed = half * 2 // 3 if is_apart else half

    def part(start: int, end: int) -> Constant:
        return bias.moved(Take(1, range(start, end)), (directions, end - start))

    apart = [part(summed, half), part(half + summed, 2 * half)] if is_apart else []
    return [plus(part(0, summed), part(half, half + summed)), *apart]
