"""Canonical forms for binary arithmetic that converters merge with a negation, a reciprocal or a square."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.backtracking import Backtrack
from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.model.dtypes import is_float, is_integer
from netloupe.ops.pointwise import Comparison

_OPPOSITES: dict[str, Comparison] = {
    "equal": "not_equal",
    "less": "greater_equal",
    "greater": "less_equal",
    "not_equal": "equal",
    "greater_equal": "less",
    "less_equal": "greater",
}


def canonical_arithmetic(out: Writer, vertex: Vertex) -> list[Edge] | None:
    """Rewrites a + (−b) as a − b, a − (−b) as a + b, a × (1 / b) as a / b, and a squared difference as two steps."""
    if not isinstance(vertex.op, ops.Binary) or len(vertex.edges) != 2:
        return None
    function = vertex.op.function
    if function == "squared_difference":
        difference = out.add("binary", ops.Binary("sub"), vertex.edges, vertex.outputs)
        return out.add("activation", ops.Unary("square"), difference, vertex.outputs)
    if function not in ("add", "sub", "mul") or not is_float(vertex.outputs[0].dtype):
        return None
    for a, b in (vertex.edges, vertex.edges[::-1])[: 1 + vertex.is_commutative]:
        walk = Backtrack(replace(b, moves=()))
        if b.source.is_pointwise and (walk.inverse() if function == "mul" else walk.negation()):
            op = ops.Binary("div" if function == "mul" else "sub" if function == "add" else "add")
            (y,) = out.add("binary", op, [a, through(b, b.source.edges[0])], vertex.outputs)
            y.source.steps = [b.source, vertex] if len(b.source.readers) == 1 else ()
            return [y]
    return None


def opposite_comparison(out: Writer, negation: Vertex) -> list[Edge] | None:
    """Rewrites a negated comparison as the opposite one. NaN breaks that for < and >, so those need integers."""
    x = negation.edges[0]
    source, function = x.source, getattr(x.source.op, "function", "")
    if negation.op != ops.Unary("not") or not (opposite := _OPPOSITES.get(function)):
        return None
    if "equal" not in (function, opposite) and not all(is_integer(y.fact.dtype) for y in source.edges):
        return None
    (y,) = out.add(source.family, ops.Binary(opposite), source.operands, source.outputs)
    y.source.steps = [source, negation] if len(source.readers) == 1 else ()
    return [through(x, y)]
