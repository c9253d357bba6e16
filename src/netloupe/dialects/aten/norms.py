"""PyTorch's normalisations."""

from __future__ import annotations

from netloupe import limits
from netloupe.dialects.aten.reductions import var
from netloupe.ops import LRN, Builder, GroupNorm, LayerNorm, LpNorm, Op, Reduce, Slot, Unary
from netloupe.ops.compose import cast, flip, moments, scaled
from netloupe.ops.shapes import axis_index

_MACHINE_EPSILONS = {"float32": 2.0**-23, "float64": 2.0**-52}


def last_axes(count: int) -> tuple[int, ...]:
    limits.RANK.check(count, "its input")
    return tuple(range(-count, 0))


def in_type_of_weights(graph: Builder, op: Op, x: Slot, weight: Slot | None, *others: Slot | None) -> Slot:
    """Normalise in the weights' type, since a half-precision model may keep its normalisations in float32."""
    if weight and weight.dtype == "float32" and x.dtype in ("float16", "bfloat16"):
        return cast(graph, graph.add(op, cast(graph, x, weight.dtype), weight, *others), x.dtype)
    return graph.add(op, x, weight, *others)


def layer_norm(graph: Builder, x: Slot, axis_count: int, weight: Slot | None, bias: Slot | None, eps: float) -> Slot:
    return in_type_of_weights(graph, LayerNorm(last_axes(axis_count), eps), x, weight, bias)


def rms_norm(graph: Builder, x: Slot, axis_count: int, weight: Slot | None, eps: float | None) -> Slot:
    """RMS normalisation. `eps` defaults to the machine epsilon of the input's type."""
    if eps is None:
        if x.dtype not in _MACHINE_EPSILONS:
            graph.inexact("it states no epsilon, and the default for its type depends on the version of PyTorch")
        eps = _MACHINE_EPSILONS.get(x.dtype or "", 0.0)
    return in_type_of_weights(graph, LayerNorm(last_axes(axis_count), eps, centers=False), x, weight)


def by_batch_statistics(graph: Builder, x: Slot, weight: Slot | None, bias: Slot | None, eps: float) -> Slot:
    """Batch normalisation in training mode. Instance normalisation is exported as this, on a single sample."""
    return graph.add(GroupNorm(None, eps, has_batch=x.rank > 2 and x.known_shape[0] == 1), x, weight, bias)


def statistics(graph: Builder, x: Slot, axes: tuple[int, ...], eps: float, keeps_axes: bool) -> tuple[Slot, Slot]:
    """The mean, and the reciprocal of the standard deviation."""
    mean, variance = moments(graph, x, axes, keeps_axes)
    return mean, graph.add(Unary("rsqrt"), graph.binary("add", variance, eps))


def updated_statistics(graph: Builder, x: Slot, mean: Slot, variance: Slot, momentum: float) -> list[Slot]:
    """A batch normalisation's running mean and variance after a training step, which uses the unbiased variance."""
    axes = 0, *range(2, x.rank)
    of_batch = graph.add(Reduce("mean", axes), x), var(graph, x, axes, 1, False)
    pairs = zip((mean, variance), of_batch, strict=True)
    return [graph.binary("add", scaled(graph, old, 1 - momentum), scaled(graph, new, momentum)) for old, new in pairs]


def weight_norm(graph: Builder, v: Slot, g: Slot, dim: int) -> tuple[Slot, Slot]:
    """The weight, and the norms of `v`: one for each index along `dim` or, if `dim` is -1, one for the whole tensor."""
    axes = tuple(axis for axis in range(v.rank) if dim == -1 or axis != axis_index(dim, v.rank))
    lengths = graph.add(Reduce("l2", axes, keeps_axes=True), v) if axes else graph.add(Unary("abs"), v)
    return graph.binary("mul", v, graph.binary("div", g, lengths)), lengths


def normalize(graph: Builder, x: Slot, p: float, dims: tuple[int, ...], eps: float) -> Slot:
    return graph.add(LpNorm(dims, p, eps, "least_norm"), x)


def local_response_norm(graph: Builder, x: Slot, size: int, alpha: float, beta: float, k: float) -> Slot:
    op = LRN((1,), size, alpha, beta, k)
    if size % 2:
        return graph.add(op, x)
    # An even window has its extra neighbour before the element in PyTorch, but after it in `LRN`.
    return flip(graph, graph.add(op, flip(graph, x, [1])), [1])
