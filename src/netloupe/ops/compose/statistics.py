"""Means, variances and norms along axes."""

from __future__ import annotations

import math

from netloupe.ops.builder import Builder
from netloupe.ops.lowered import Slot
from netloupe.ops.pointwise import Unary
from netloupe.ops.reductions import Reduce


def moments(graph: Builder, x: Slot, axes: tuple[int, ...] | None, keeps_axes: bool) -> tuple[Slot, Slot]:
    """The mean and the variance."""
    average = Reduce("mean", axes, keeps_axes)
    mean = graph.add(average, x)
    center = mean if keeps_axes else graph.add(Reduce("mean", axes, keeps_axes=True), x)
    return mean, graph.add(average, graph.binary("squared_difference", x, center))


def mean_variance_norm(graph: Builder, x: Slot, axes: tuple[int, ...], epsilon: float, divides: bool) -> Slot:
    """Caffe's MVN: subtract the mean and, with `divides`, divide by the standard deviation plus epsilon."""
    mean = Reduce("mean", axes, keeps_axes=True)
    centered = graph.binary("sub", x, graph.add(mean, x))
    if not divides:
        return centered
    deviation = graph.add(Unary("sqrt"), graph.add(mean, graph.add(Unary("square"), centered)))
    return graph.binary("div", centered, graph.binary("add", deviation, epsilon))


def p_norm(graph: Builder, x: Slot, p: float, axes: tuple[int, ...] | None, keeps_axes: bool = False) -> Slot:
    """The p-th root of the sum of the p-th powers of the magnitudes. `p` may be infinite, but not 0."""
    if p in (1, 2):
        return graph.add(Reduce("l1" if p == 1 else "l2", axes, keeps_axes), x)
    magnitudes = graph.add(Unary("abs"), x)
    if math.isinf(p):
        return graph.add(Reduce("max" if p > 0 else "min", axes, keeps_axes), magnitudes)
    powers = graph.binary("pow", magnitudes, p)
    return graph.binary("pow", graph.add(Reduce("sum", axes, keeps_axes), powers), 1 / p)
