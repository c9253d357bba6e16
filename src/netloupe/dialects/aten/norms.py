"""PyTorch's normalisations, outside training."""

from __future__ import annotations

from netloupe import limits
from netloupe.ops import LRN, Builder, LayerNorm, LpNorm, Slot
from netloupe.ops.compose import flip

_MACHINE_EPSILONS = {"float32": 2.0**-23, "float64": 2.0**-52}


def _last_axes(count: int) -> tuple[int, ...]:
    limits.RANK.check(count, "its input")
    return tuple(range(-count, 0))


def layer_norm(graph: Builder, x: Slot, axis_count: int, weight: Slot | None, bias: Slot | None, eps: float) -> Slot:
    return graph.add(LayerNorm(_last_axes(axis_count), eps), x, weight, bias)


def rms_norm(graph: Builder, x: Slot, axis_count: int, weight: Slot | None, eps: float | None) -> Slot:
    """Without `eps`, it is the precision of the input's type."""
    if eps is None:
        if x.dtype not in _MACHINE_EPSILONS:
            graph.inexact("it states no epsilon, and the default for its type depends on the version of PyTorch")
        eps = _MACHINE_EPSILONS.get(x.dtype or "", 0.0)
    return graph.add(LayerNorm(_last_axes(axis_count), eps, centers=False), x, weight)


def normalize(graph: Builder, x: Slot, p: float, dims: tuple[int, ...], eps: float) -> Slot:
    return graph.add(LpNorm(dims, p, eps, "least_norm"), x)


def local_response_norm(graph: Builder, x: Slot, size: int, alpha: float, beta: float, k: float) -> Slot:
    op = LRN((1,), size, alpha, beta, k)
    if size % 2:
        return graph.add(op, x)
    # An even window has its spare neighbour before the element in PyTorch, and after it in `LRN`.
    return flip(graph, graph.add(op, flip(graph, x, [1])), [1])
