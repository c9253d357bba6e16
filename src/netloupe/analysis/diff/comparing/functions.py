"""Comparing activations by their values at many points, however they are spelled."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache, cached

from netloupe import ops
from netloupe.analysis.diff.comparing.settings import FLOAT16_STEP, was_rounded_to_float16
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.numbers.arrays import SETTING_PRECISION
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.numbers.formulas import elementwise

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_SIZES = np.concatenate([np.geomspace(1e-6, 1e5, 89), np.arange(1, 81) / 10 + 0.003, np.arange(1, 9) / 2])
_POINTS = np.concatenate([[0.0], _SIZES, -_SIZES])
_NEAR = np.array([0.5, 0.999, 1.001, 2])
_FLOOR = 1e-7
"""The absolute tolerance, relative to the function's values near 0. Formulas that cancel lose about this much."""
_STEEPEST = 4
"""The steepest slope that counts as a bend and not a jump, relative to the function's values near 0."""
_OVERFLOWING = 700
"""From about this x, exp(x) overflows, and so does a formula such as log(exp(x) + 1)."""
_NAMED = [
    *(ops.Activation("swish"), ops.Activation("mish"), ops.Activation("gelu"), ops.Activation("gelu_tanh")),
    ops.Activation("hard_swish", 1 / 6, 0.5),
    ops.Unary("square"),
]


class Function:
    """The function that a chain of pointwise vertices computes. All their constants must be scalars."""

    def __init__(self, vertices: Sequence[Vertex]) -> None:
        self._vertices = vertices
        self._numbers: dict[Constant, Array] = {}
        self.precision = SETTING_PRECISION
        self.corners: list[float] = []
        """The values of x at which the function may bend or jump, which need extra test points."""
        steps = [step for vertex in vertices for step in _steps(vertex)]
        for step in steps:
            self.corners += [getattr(step.op, name, 0.0) for name in ("low", "high", "alpha")]
            for constant in step.constants:
                numbers = constant.load()
                value = self._numbers[constant] = numbers.array.reshape(()).astype(np.float64)
                self.precision += float(numbers.error().max() / np.abs(value)) if value and np.isfinite(value) else 0
                self.corners += [float(value), -float(value)]
                if constant.main_tensor is None and np.isfinite(value) and was_rounded_to_float16(float(value)):
                    self.precision += FLOAT16_STEP
        places = {step: place for place, step in enumerate(steps)}
        self.formula: Hashable = tuple(
            (
                step.op,
                *(places.get(x.source) if isinstance(x, Edge) else x and str(self._numbers[x]) for x in step.operands),
            )
            for step in steps
        )

    def __call__(self, x: Array) -> Array:
        for vertex in self._vertices:
            results: dict[Vertex, Array] = {}
            for step in _steps(vertex):
                results[step] = self._apply(step, x, results)
            x = results[step]
        return x

    def _apply(self, step: Vertex, x: Array, results: dict[Vertex, Array]) -> Array:
        assert step.op is not None
        values: list[Any] = [
            results.get(operand.source, x) if isinstance(operand, Edge) else operand and self._numbers[operand]
            for operand in step.operands
        ]
        if isinstance(step.op, ops.ChannelAffine | ops.BatchNorm):
            values += [None] * 3
            y, scale, shift, mean, variance = values[:5]
            with np.errstate(all="ignore"):
                y = (y - mean) / np.sqrt(variance + step.op.epsilon) if isinstance(step.op, ops.BatchNorm) else y
                return np.asarray(y * (1 if scale is None else scale) + (0 if shift is None else shift))
        return elementwise(step.op, [value for value in values if value is not None]).astype(np.float64)


def _steps(vertex: Vertex) -> Sequence[Vertex]:
    return vertex.steps if vertex.op is None else [vertex]


@cached(
    LRUCache(4096), lambda a, b, factor=1.0: (a.formula, b.formula, a.precision + b.precision, factor), threading.Lock()
)
def are_equal(left: Function, right: Function, factor: float = 1.0) -> bool:
    """Whether left(x) = factor × right(x)."""
    corners = np.array([each for each in (*left.corners, *right.corners) if 0 < abs(each) < 1e30])
    x, precision = np.concatenate([_POINTS, np.outer(corners, _NEAR).ravel()]), left.precision + right.precision
    with np.errstate(all="ignore"):
        ours, theirs = left(x), right(x) * factor
        # An error in a constant acts like one in x, which matters where the function crosses zero.
        below, above = (np.abs(left(x * (1 + sign * precision)) - ours) for sign in (1, -1))
        scale = np.abs(ours[(np.abs(x) <= 1) & (np.abs(x) > 0.1) & np.isfinite(ours)]).max(initial=0)
        # At a bend, the steeper side sets the tolerance. At a jump, that would be too lax.
        is_bend = np.fmax(below, above) <= _STEEPEST * precision * scale * np.abs(x)
        shifted = np.where(is_bend, np.fmax(below, above), np.fmin(below, above))
        tolerance = np.nan_to_num(precision * np.abs(ours) + shifted, posinf=0) + _FLOOR * scale
        alike = (np.abs(ours - theirs) <= tolerance) | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        alike |= (np.abs(x) > _OVERFLOWING) & (np.isinf(ours) != np.isinf(theirs))
    return bool(alike.all())


def factor_between(left: Function, right: Function) -> float | None:
    """The factor for which left(x) = factor × right(x), if there is one."""
    with np.errstate(all="ignore"):
        factor = float(left(np.array(1.5)) / right(np.array(1.5)))
    return factor if np.isfinite(factor) and factor and are_equal(left, right, factor) else None


def known_activation(vertices: Sequence[Vertex]) -> list[Vertex]:
    """The named activation that these vertices compute, as a list of one vertex. Empty if there is none."""
    own, edges = Function(vertices), vertices[0].edges
    plain = ([Vertex("activation", op, None, edges, edges, ())] for op in _NAMED)
    return next((each for each in plain if are_equal(own, Function(each))), [])
