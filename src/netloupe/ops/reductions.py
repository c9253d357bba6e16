"""Operations that reduce or select from all elements along some axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from netloupe.model import Dim, Fact, Shape
from netloupe.ops.op import Inferred, Op, like, resized
from netloupe.ops.shapes import axis_indices, replace_dim, size_along

ReduceFunction = Literal["sum", "mean", "max", "min", "prod", "l1", "l2", "sum_square", "log_sum", "log_sum_exp"]
REDUCTIONS_BY_KIND: Mapping[str, ReduceFunction] = {
    "reduce_sum": "sum",
    "reduce_mean": "mean",
    "reduce_max": "max",
    "reduce_min": "min",
    "reduce_prod": "prod",
    "reduce_l2": "l2",
}


def _reduced(shape: Shape | None, axes: tuple[int, ...] | None, keeps_axes: bool) -> Shape | None:
    if shape is None:
        return () if axes is None and not keeps_axes else None
    gone = range(len(shape)) if axes is None else axis_indices(axes, len(shape))
    return tuple(1 if axis in gone else dim for axis, dim in enumerate(shape) if keeps_axes or axis not in gone)


class Reduce(Op, frozen=True):
    """Reduces `axes` with a function. For booleans, `max` means "any" and `min` means "all"."""

    function: ReduceFunction
    axes: tuple[int, ...] | None
    """The axes to reduce; `None` means all."""
    keeps_axes: bool = False

    def infer(self, x: Fact) -> Inferred:
        return Inferred([resized(x, _reduced(x.shape, self.axes, self.keeps_axes))])


class ChooseScale(Op, frozen=True):
    """Computes quantisation parameters whose codes, `low` to `high`, cover 0 and all elements along `axes`.

    The outputs are a float32 scale and an int32 zero point, without those axes. `None` means all axes.
    """

    axes: tuple[int, ...] | None
    low: int
    high: int
    least_scale: float
    is_symmetric: bool = False
    """Whether the range is symmetric around 0, which then has the middle code."""

    def infer(self, x: Fact) -> Inferred:
        shape = _reduced(x.shape, self.axes, False)
        return Inferred([Fact(shape, "float32"), Fact(shape, "int32")])


class ArgReduce(Op, frozen=True):
    """ONNX's ArgMax or ArgMin."""

    function: Literal["max", "min"]
    axis: int
    keeps_axis: bool = False
    takes_last: bool = False
    """Whether a tie gives the last index instead of the first."""

    def infer(self, x: Fact) -> Inferred:
        return Inferred([Fact(_reduced(x.shape, (self.axis,), self.keeps_axis), "int64")])


class TopK(Op, frozen=True):
    """ONNX's TopK. Its outputs are the values, sorted, and their indices."""

    count: Dim
    axis: int = -1
    largest: bool = True

    def infer(self, x: Fact) -> Inferred:
        shape = None if x.shape is None else replace_dim(x.shape, self.axis, self.count)
        return Inferred([Fact(shape, x.dtype), Fact(shape, "int64")])


class CumSum(Op, frozen=True):
    axis: int
    exclusive: bool = False
    reverse: bool = False

    def infer(self, x: Fact) -> Inferred:
        size_along(x.shape, self.axis)
        return Inferred([like(x)])
