"""Whether an attention without a cache lets each token see only those before it, as a decoder's does."""

from __future__ import annotations

from netloupe import ops
from netloupe.analysis.language_model.graph.attention import Site
from netloupe.analysis.language_model.graph.flow import Datum
from netloupe.errors import ModelError

_ORDERINGS = ("less", "less_equal", "greater", "greater_equal")


def is_causal(site: Site) -> bool:
    if isinstance(op := site.products[0].op, ops.Attention) and op.is_causal:
        return True
    for mask in site.masks:
        parts = list(mask.nearby(lambda _: False))
        # An encoder's local attention compares positions too, but by their distance.
        is_symmetric = any(isinstance(part.op, ops.Unary) and part.op.function == "abs" for part in parts)
        if not is_symmetric and any(_orders_positions(part) or _is_triangle(part) for part in parts):
            return True
    return False


def _orders_positions(datum: Datum) -> bool:
    if isinstance(datum.op, ops.OnnxOp):
        return datum.op.name == "Trilu"
    if (
        not isinstance(datum.op, ops.Binary)
        or datum.op.function not in _ORDERINGS
        or 1 in (datum.dim(-1), datum.dim(-2))
    ):
        return False
    return len(datum.shape or ()) != 1 and any(isinstance(part.op, ops.Range) for part in datum.nearby(lambda _: False))


def _is_triangle(datum: Datum) -> bool:
    """Whether a stored matrix is a causal mask: its first row shows one key, and its last row shows all."""
    size, weight = datum.dim(-1), datum.weight
    if datum.op or weight is None or not isinstance(size, int) or size < 2 or datum.dim(-2) != size:
        return False
    try:
        first, last = (weight.read(row * size, size).tolist() for row in (0, size - 1))
    except ModelError:  # `check` reports missing and damaged weights
        return False
    return len(set(first[1:])) == 1 and first[0] != first[1] and set(last) == {first[0]}
