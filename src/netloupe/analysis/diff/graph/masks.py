"""One form for a mask before a softmax, whether it is added or selects, and whichever low number it hides by.

A computed mask becomes Where(mask, scores, -inf), and a constant one is added as zeros and minus infinity.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.following import through, without_broadcast
from netloupe.analysis.diff.graph.vertices import Edge, Move, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, computed, number
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact
from netloupe.model.shape import element_count

_HIDDEN = number(-math.inf)
_ZERO = number(0.0)
_LOWEST = -3e38
_LOWEST_FLOAT16 = -65504.0


class Mask(NamedTuple):
    is_finite: bool
    """Whether the file hides keys by the lowest float, with which a softmax never gives NaN."""
    is_computed: bool = False
    hides_a_row: bool = False
    """Whether a constant mask lets some query see no key."""


def usual_mask(vertex: Vertex) -> Mask | None:
    """Rewrites a vertex whose only reader leads to a softmax along the last axis, if it applies a mask."""
    lowest = _LOWEST_FLOAT16 if vertex.outputs[0].dtype == "float16" else _LOWEST
    try:
        if isinstance(vertex.op, ops.Where):
            return _selected(vertex, lowest)
        if vertex.op == ops.Binary("add") and vertex.family == "affine":
            return _constant(vertex, vertex.edges[0], vertex.constants[0], lowest)
        if vertex.op == ops.Binary("add") and len(vertex.edges) == 2:
            return _added(vertex, *vertex.edges, lowest) or _added(vertex, *vertex.edges[::-1], lowest)
    except IncomparableError:
        pass
    return None


def _hiding(x: Operand, lowest: float) -> float | None:
    """The one number in a constant, if it is low enough to hide a key."""
    value = x.only_value() if isinstance(x, Constant) else None
    return value if value is not None and value <= lowest else None


def _selected(vertex: Vertex, lowest: float) -> Mask | None:
    condition, a, b = vertex.operands
    for scores, filling in ((a, b), (b, a)):
        if not isinstance(scores, Edge) or (value := _hiding(filling, lowest)) is None:
            continue
        if isinstance(condition, Edge):
            return _computed(vertex, condition, scores, scores is a, value)
        if condition and scores.fact.shape == vertex.outputs[0].shape:
            choices = (_ZERO, number(value)) if scores is a else (number(value), _ZERO)
            added = computed(ops.Where(), [condition, *choices], [condition.shape])
            return _constant(vertex, scores, added[0], lowest) if added else None
    return None


def _added(vertex: Vertex, scores: Edge, bias: Edge, lowest: float) -> Mask | None:
    choice = bias.source
    if not isinstance(choice.op, ops.Where) or not isinstance(condition := choice.operands[0], Edge):
        return None
    _, a, b = choice.operands
    for zeros, filling in ((a, b), (b, a)):
        if isinstance(zeros, Constant) and (value := _hiding(filling, lowest)) is not None and zeros.only_value() == 0:
            shape = choice.outputs[0].shape
            if condition.fact.shape != shape:
                if shape is None or choice.node is None:
                    return None
                fact = Fact(shape, "bool")
                expansion = Move(ops.Expand(shape), 0, choice.node, condition.fact, fact)
                condition = replace(condition, fact=fact, moves=(*condition.moves, expansion))
            if len(choice.readers) == 1:  # one that several layers share would join their matches
                vertex.steps = [choice, replace(vertex, readers=[])]
            seen = replace(through(bias, condition), fact=Fact(bias.fact.shape, "bool"), roundings=())
            return _computed(vertex, seen, scores, zeros is a, value)
    return None


def _computed(vertex: Vertex, condition: Edge, scores: Edge, true_is_seen: bool, value: float) -> Mask:
    if condition.source.op == ops.Unary("not") and condition.source.edges:
        condition, true_is_seen = through(condition, condition.source.edges[0]), not true_is_seen
    while condition.moves and (plain := without_broadcast(condition, scores, vertex.outputs[0])) is not condition:
        condition = plain
    vertex.family, vertex.op = "where", ops.Where()
    vertex.read([condition, scores, _HIDDEN] if true_is_seen else [condition, _HIDDEN, scores])
    return Mask(math.isfinite(value), is_computed=True)


def _constant(vertex: Vertex, scores: Edge, added: Constant, lowest: float) -> Mask | None:
    values = added.load().array
    hidden = values <= lowest
    is_selection = isinstance(vertex.op, ops.Where)
    if not (hidden.any() or is_selection) or element_count(scores.fact.shape) is None:
        return None
    mask = Mask(
        bool((values[hidden] > -math.inf).any()), hides_a_row=bool(hidden.all(-1 if hidden.ndim else None).any())
    )
    if mask.is_finite:
        choices = [arithmetic("less_equal", added, number(lowest)), _HIDDEN, added]
        added = Constant(added.shape, op=ops.Where(), operands=choices, cost=2 * added.cost + 3)
    vertex.family, vertex.op = "affine", ops.Binary("add")
    vertex.read([scores, replace(added, is_mask=True, compared=None)])
    return mask
