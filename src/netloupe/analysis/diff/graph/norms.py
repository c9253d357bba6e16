"""Recognising a layer, L2 or local response normalisation that is spelled out in plain arithmetic."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import RESHAPES
from netloupe.analysis.diff.graph.backtracking import Backtrack
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.ops.shapes import spatial_indices


def spelled_out_norm(last: Vertex) -> tuple[ops.Op, Edge, list[Vertex]] | None:
    """Recognises a normalisation that ends at `last`. Returns its operation, its input and its other vertices."""
    function, (a, b) = getattr(last.op, "function", ""), last.edges
    if function in ("add", "sub"):
        return _distributed(a, b, function) or (_distributed(b, a, function) if function == "add" else None)
    if function == "div" and (response := _local_response(a, walk := Backtrack(b))):
        return response, a, walk.passed
    for x, factor in {"div": [(a, b)], "mul": [(a, b), (b, a)]}.get(function, ()):
        walk = Backtrack(factor, is_statistic=True)
        has_root = function == "mul" and bool(walk.take("rsqrt"))
        if (function == "div" or has_root or walk.inverse()) and (found := _norm(x, walk, has_root)):
            return *found, walk.passed
    return None


def _distributed(scaled: Edge, shift: Edge, function: str) -> tuple[ops.Op, Edge, list[Vertex]] | None:
    """Recognises a layer normalisation written as x × r − mean × r, where r = rsqrt(variance + epsilon)."""
    product = Backtrack(scaled).peek("mul")
    if product is None or len(product.edges) != 2:
        return None
    offset = Backtrack(shift, is_statistic=True)
    if function == "add" and not offset.negation():
        return None
    other = offset.peek("mul")
    if other is None or len(other.edges) != 2 or len({edge.fact.shape for edge in other.edges}) > 1:
        return None
    offset.step(other)
    for x, factor in (product.edges, product.edges[::-1]):
        walk = Backtrack(factor, is_statistic=True)
        if factor.fact.shape != shift.fact.shape or not (walk.take("rsqrt") or (walk.inverse() and walk.take("sqrt"))):
            continue
        (epsilon, use), reduction = walk.epsilon() or (0.0, "add"), walk.reduction("mean")
        difference = walk.peek("squared_difference") or (walk.peek("sub") if walk.square() else None)
        if not (reduction and use == "add" and difference and len(difference.edges) == 2):
            continue
        mean = Backtrack(difference.edges[1])
        if mean.reduction("mean") != reduction or not (mean.is_at(x) and difference.edges[0].is_same_value(x)):
            continue
        are_in_order = all(isinstance(move.op, RESHAPES) for edge in other.edges for move in edge.moves)
        if are_in_order and {edge.source for edge in other.edges} == {factor.source, *mean.passed}:
            steps = [product, difference, *walk.passed, *mean.passed, *offset.passed]
            return ops.LayerNorm(reduction[1], epsilon), x, steps
    return None


def _local_response(x: Edge, walk: Backtrack) -> ops.LRN | None:
    beta, bias, alpha = map(walk.number, ("pow", "add", "mul"))
    pooling = walk.peek("average")
    if beta is None or bias is None or alpha is None or not (pooling and isinstance(op := pooling.op, ops.Pool)):
        return None
    size = op.windows[0].kernel
    is_centred = {replace(w, rounding="floor") for w in op.windows} == {
        ops.Window(size, 1, 1, (size - 1) // 2, size // 2)
    }
    if is_centred and op.divisor != "input" and walk.step(pooling) and walk.square() and walk.is_at(x):
        return ops.LRN(tuple(spatial_indices(op.layout)), size, alpha, beta, bias)
    return None


def _norm(x: Edge, walk: Backtrack, has_root: bool) -> tuple[ops.LayerNorm | ops.LpNorm, Edge] | None:
    """Recognises the divisor of a layer or L2 normalisation. With `has_root`, `walk` has passed its square root."""
    outer = None if has_root else walk.epsilon()
    has_root = has_root or bool(walk.take("sqrt"))
    inner = walk.epsilon() if has_root else None
    reduction = walk.reduction(*(("mean", "sum", "sum_square") if has_root else ("l2",)))
    if reduction is None or (outer and inner):
        return None
    function, axes = reduction
    epsilon, use = outer or inner or (0.0, "add")
    if function == "mean":
        return _layer_norm(x, walk, axes, epsilon) if use == "add" and not outer else None
    if (function == "sum" and not walk.square()) or not walk.is_at(x):
        return None
    if outer:
        return ops.LpNorm(axes, 2.0, epsilon, "add_to_norm" if use == "add" else "least_norm"), x
    return ops.LpNorm(axes, 2.0, epsilon, "add_to_sum" if use == "add" else "least_sum"), x


def centering(x: Edge, axes: tuple[int, ...]) -> list[Vertex]:
    """If x is a value minus its mean over these axes, returns the subtraction followed by the mean's vertices."""
    difference = Backtrack(x).peek("sub")
    if difference is None or len(difference.edges) != 2:
        return []
    mean = Backtrack(difference.operands[1])
    is_own_mean = mean.reduction("mean") == ("mean", axes) and mean.is_at(difference.edges[0])
    return [difference, *mean.passed] if is_own_mean else []


def _layer_norm(x: Edge, walk: Backtrack, axes: tuple[int, ...], epsilon: float) -> tuple[ops.LayerNorm, Edge] | None:
    """Recognises a layer or RMS normalisation, given that `walk` has reached the squares under the mean."""
    if not (steps := centering(x, axes)):
        return (ops.LayerNorm(axes, epsilon, centers=False), x) if walk.square() and walk.is_at(x) else None
    difference = steps[0]
    if both := walk.peek("squared_difference"):
        if len(both.edges) != 2 or not all(map(Edge.is_same_value, both.edges, difference.edges)):
            return None
        walk.step(both)
    elif not (walk.square() and walk.is_at(x)):
        return None
    walk.passed += steps
    return ops.LayerNorm(axes, epsilon), difference.edges[0]
