"""Operations that normalise or rescale, and keep their input's shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.model.shape import element_count
from netloupe.ops.dims import differs, per_group
from netloupe.ops.errors import ShapeError
from netloupe.ops.op import Inferred, Op, like
from netloupe.ops.shapes import axis_indices, broadcast, size_along


def weight_problem(what: str, made_for: Dim, given: Dim, unit: str = "channels") -> ShapeError | None:
    """The error for a weight that is sized for `made_for` channels or features, if the input has another number."""
    if not differs(made_for, given):
        return None
    hint = "Do the weights, and the size of the input, belong to this model?"
    details: Details = {"tensor": what, "value": made_for, "expected": given, "unit": unit}
    message = f"its {what} is for {made_for} {unit}, but its input has {given}. {hint}"
    return ShapeError(message, "weight-shape", details=details)


def channel_problem(
    x: Fact, axis: int, vectors: Mapping[str, Fact | None], may_be_single: bool = False
) -> ShapeError | None:
    """The error for the first of these vectors whose length is not the size of `axis`, if there is one."""
    channels = size_along(x.shape, axis)
    for name, vector in vectors.items():
        size = element_count(vector.shape) if vector else None
        if not (may_be_single and size == 1) and (problem := weight_problem(name, size, channels)):
            return problem
    return None


class ChannelAffine(Op, frozen=True):
    """x × scale + bias. Each is a vector along `axis` or a single number, and either may be left out."""

    axis: int

    def infer(self, x: Fact, scale: Fact | None, bias: Fact | None = None) -> Inferred:
        problem = channel_problem(x, self.axis, {"scale": scale, "bias": bias}, may_be_single=True)
        return Inferred([like(x)], problem=problem)


class BatchNorm(Op, frozen=True):
    """Batch normalisation with stored statistics. Its vectors lie along `axis`; the scale and the bias are optional."""

    axis: int
    epsilon: float

    def infer(self, x: Fact, scale: Fact | None, bias: Fact | None, mean: Fact, variance: Fact) -> Inferred:
        vectors = {"scale": scale, "bias": bias, "mean": mean, "variance": variance}
        return Inferred([like(x)], problem=channel_problem(x, self.axis, vectors))


class GroupNorm(Op, frozen=True):
    """Normalises each group of channels over all positions. The scale and the bias have one element per channel."""

    groups: int | None
    """The number of groups. `None` makes each channel a group, which is instance normalisation."""
    epsilon: float
    axis: int = 1
    """The channel axis."""
    has_batch: bool = True
    """Whether the first axis is the batch, whose samples are normalised separately."""

    def infer(self, x: Fact, scale: Fact | None = None, bias: Fact | None = None) -> Inferred:
        if self.has_batch and x.shape is not None and axis_indices([self.axis], len(x.shape)) == [0]:
            details: Details = {"shape": x.shape}
            raise ShapeError(f"needs a batch and channels, but gets {format_shape(x.shape)}", details=details)
        if self.groups is not None:
            per_group(size_along(x.shape, self.axis), self.groups)
        return Inferred([like(x)], problem=channel_problem(x, self.axis, {"scale": scale, "bias": bias}))


class LayerNorm(Op, frozen=True):
    """(x - mean) / sqrt(variance + epsilon) over any `axes`. The scale and the bias are broadcast as in NumPy."""

    axes: tuple[int, ...]
    epsilon: float
    centers: bool = True
    """False for RMS normalisation, which takes the mean to be 0."""

    def infer(self, x: Fact, scale: Fact | None = None, bias: Fact | None = None) -> Inferred:
        if x.shape is not None:
            axis_indices(self.axes, len(x.shape))
        for name, weight in (("scale", scale), ("bias", bias)):
            try:
                broadcast([x.shape, weight.shape if weight else ()])
            except ShapeError:
                sizes = f"{format_shape(weight.shape if weight else ())}, but its input is {format_shape(x.shape)}"
                details: Details = {"tensor": name, "shape": weight.shape if weight else (), "other_shape": x.shape}
                return Inferred(
                    [like(x)], problem=ShapeError(f"its {name} is {sizes}", "weight-shape", details=details)
                )
        return Inferred([like(x)])


class LpNorm(Op, frozen=True):
    """x divided by its p-norm over `axes`."""

    axes: tuple[int, ...]
    p: float = 2.0
    epsilon: float = 0.0
    epsilon_use: Literal["add_to_sum", "least_sum", "add_to_norm", "least_norm"] = "add_to_sum"
    """Whether epsilon is added or used as a lower bound (`least`), and whether for the sum of powers or the norm."""

    def infer(self, x: Fact) -> Inferred:
        if x.shape is not None:
            axis_indices(self.axes, len(x.shape))
        if not self.p > 0:
            details: Details = {"value": self.p}
            raise ShapeError(f"a norm needs a power above 0, not {self.p}", "invalid-attribute", details=details)
        return Inferred([like(x)])


class LRN(Op, frozen=True):
    """x / (bias + alpha × mean of squares) ^ beta, over `size` neighbours along each of `axes`.

    The input is padded with zeros. An even size has one more neighbour after the element than before it.
    """

    axes: tuple[int, ...]
    """The channel axis or, for normalisation within a channel, the spatial axes."""
    size: int
    alpha: float
    beta: float
    bias: float = 1.0

    def infer(self, x: Fact) -> Inferred:
        if x.shape is not None:
            axis_indices(self.axes, len(x.shape))
        if self.size < 1:
            details: Details = {"value": self.size, "minimum": 1}
            raise ShapeError(f"needs a size of at least 1, not {self.size}", "invalid-attribute", details=details)
        return Inferred([like(x)])


class Softmax(Op, frozen=True):
    axis: int
    log: bool = False

    def infer(self, x: Fact) -> Inferred:
        size_along(x.shape or None, self.axis)
        return Inferred([like(x)])
