"""Batch norms, scales and biases in the form x × scale + shift, so that any two chains of them can be compared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from netloupe import ops
from netloupe.analysis.diff.comparing.axes import OperandAxes
from netloupe.analysis.diff.comparing.groups import UNKNOWN_AXES, Findings
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.graph.following import own_alignment
from netloupe.analysis.diff.graph.vertices import Move, Vertex
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, number
from netloupe.analysis.diff.result import IncomparableError

ONE, ZERO = number(1.0), number(0.0)
_FACTOR_PRECISION = 1e-5
"""The relative error of a batch norm's 1 / √(variance + epsilon), since converters assume different epsilons."""


class Affine(NamedTuple):
    """The function x × scale + shift. Both constants broadcast against x."""

    scale: Constant = ONE
    shift: Constant = ZERO

    def then(self, other: Affine) -> Affine:
        return Affine(times(self.scale, other.scale), plus(times(self.shift, other.scale), other.shift))


def times(left: Constant, right: Constant) -> Constant:
    return left if right is ONE or left is ZERO else right if left is ONE else arithmetic("mul", left, right)


def plus(left: Constant, right: Constant) -> Constant:
    return left if right is ZERO else right if left is ZERO else arithmetic("add", left, right)


def affine_of_run(vertices: Sequence[Vertex], first_moves: Sequence[Move] = ()) -> Affine:
    """Composes a chain of affine vertices, in the layout that the chain's input had before `first_moves`."""
    result, moves = Affine(), list(first_moves)
    for index, vertex in enumerate(vertices):
        moves += vertex.edges[0].moves if index else ()
        result = result.then(Affine(*(_before(moves, part) for part in _affine_of(vertex))))
    return result


def compare_affine(found: Findings, left: Affine, right: Affine, axes: OperandAxes | None) -> None:
    """Compares two affine functions. `axes` aligns their layouts; `None` means that the layouts are the same."""
    for name, ours, theirs in zip(("scale", "bias"), left, right, strict=True):
        if ours is not theirs:
            compare_constants(found, name, ours, axes.as_on_left(theirs) if axes else theirs, broadcasts=True)


def _before(moves: Sequence[Move], constant: Constant) -> Constant:
    """Rearranges a constant that broadcasts against the result of `moves` to broadcast against their input."""
    if constant.size == 1 or not moves:
        return constant
    sizes = constant.sizes
    long_axes = [axis - len(sizes) for axis, size in enumerate(sizes) if size != 1]
    # A crop of other axes, as after a transposed convolution, does not affect the constant.
    while moves and isinstance(moves[-1].op, ops.Slice):
        before, after = moves[-1].before.shape or (), moves[-1].after.shape or ()
        if any(span.axis % len(before) - len(before) in long_axes for span in moves[-1].op.spans if before != after):
            break
        moves = moves[:-1]
    return (
        OperandAxes(own_alignment(moves), moves[0].before, moves[-1].after).as_on_left(constant) if moves else constant
    )


def _affine_of(vertex: Vertex) -> Affine:
    op, operands = vertex.op, cast("Sequence[Constant | None]", vertex.operands)
    if isinstance(op, ops.Binary):
        (constant,) = vertex.constants
        if op.function in ("mul", "div"):
            return Affine(constant if op.function == "mul" else arithmetic("div", ONE, constant))
        if op.function == "add":
            return Affine(ONE, constant)
        return Affine(number(-1.0), constant) if operands[0] is constant else Affine(ONE, times(constant, number(-1.0)))
    assert isinstance(op, ops.BatchNorm | ops.ChannelAffine)
    shape = vertex.edges[0].fact.shape
    if not shape:
        raise IncomparableError(UNKNOWN_AXES)
    scale, shift, mean, variance = (x and x.along(op.axis, len(shape)) for x in (*operands[1:], None, None, None)[:4])
    learned = Affine(scale or ONE, shift or ZERO)
    if not (isinstance(op, ops.BatchNorm) and mean and variance):
        return learned
    factor = arithmetic("pow", plus(variance, number(op.epsilon, "float32")), number(-0.5))
    factor.precision = _FACTOR_PRECISION
    return Affine(ONE, times(mean, number(-1.0))).then(Affine(factor)).then(learned)
