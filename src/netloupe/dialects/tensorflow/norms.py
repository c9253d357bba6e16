"""Local response normalisation."""

from __future__ import annotations

from netloupe.ops import LRN


def lrn_op(radius: int, alpha: float, beta: float, bias: float) -> LRN:
    """An `LRN` from TensorFlow's settings, in which alpha multiplies the sum of the squares, not their mean."""
    size = 2 * radius + 1
    return LRN((-1,), size, alpha * size, beta, bias)
