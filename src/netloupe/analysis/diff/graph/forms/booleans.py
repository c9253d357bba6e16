"""Canonical forms of logic. A format without booleans uses arithmetic on the integers 0 and 1 instead."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.backtracking import Backtrack
from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.forms.adding import add_plain, apply
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.model import Fact
from netloupe.model.dtypes import is_integer

_MAX_DEPTH = 4


def as_booleans(out: Writer, x: Edge, depth: int = 0) -> Edge:
    """Converts `x` to booleans (x ≠ 0), before the edge's moves. A product becomes an And, and 1 − b a Not."""
    source, fact = x.source, x.source.outputs[x.port]
    y, booleans = Edge(source, x.port, fact), Fact(fact.shape, "bool", fact.axes)
    if source.op == ops.Binary("mul") and is_integer(fact.dtype) and depth < _MAX_DEPTH:
        node, out.node = out.node, source.node
        factors = [_factor(out, each, depth + 1) for each in source.operands]
        (y,) = out.add("binary", ops.Binary("and"), factors, [booleans])
        out.node = node
    elif is_integer(fact.dtype) and (negated := _negated(y)):
        node, out.node = out.node, source.node
        (y,) = add_plain(out, ops.Unary("not"), [negated], [booleans])
        out.node = node
    elif fact.dtype != "bool":
        (y,) = add_plain(out, ops.Cast("bool"), [y], [booleans])
    return replace(through(x, y), fact=Fact(x.fact.shape, "bool", x.fact.axes))


def as_logical_not(out: Writer, x: Edge, result: Fact) -> Operand:
    """Rewrites −x, where x is b − 1 and b is a boolean, as "not b" cast to an integer. `None` for any other x."""
    is_difference = x.source.op == ops.Binary("sub") and isinstance(x.source.operands[0], Edge)
    if not (is_difference and result.dtype and is_integer(result.dtype) and (negated := _negated(x))):
        return None
    (y,) = add_plain(out, ops.Unary("not"), [negated], [Fact(result.shape, "bool", result.axes)])
    return apply(out, ops.Cast(result.dtype), y)


def _factor(out: Writer, x: Operand, depth: int) -> Operand:
    return as_booleans(out, x, depth) if isinstance(x, Edge) else apply(out, ops.Cast("bool"), x)


def _negated(x: Edge) -> Edge | None:
    """The boolean b, if `x` is 1 − b or ±(b − 1)."""
    walk = Backtrack(x)
    walk.negation()
    if not walk.take("sub", constant=1) or not isinstance(b := walk.at, Edge) or not b.source.outputs:
        return None
    is_boolean = b.source.outputs[b.port].dtype == "bool" and b.fact.shape == x.fact.shape
    return replace(b, fact=Fact(b.fact.shape, "bool")) if is_boolean else None
