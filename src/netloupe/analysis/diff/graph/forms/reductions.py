"""Canonical forms of reductions, of ArgMax and TopK, and of a softmax that is written as plain arithmetic."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import RESHAPES, known_sizes
from netloupe.analysis.diff.graph.backtracking import Backtrack
from netloupe.analysis.diff.graph.following import without_idle_moves
from netloupe.analysis.diff.graph.forms.adding import Facts, Operands, Results, add_operation, apply, form, shape_of
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import number
from netloupe.model.dtypes import is_float
from netloupe.ops.pointwise import BinaryFunction, UnaryFunction

_AROUND_SUM: dict[str, tuple[UnaryFunction | None, UnaryFunction | None]] = {
    "l1": ("abs", None),
    "l2": ("square", "sqrt"),
    "sum_square": ("square", None),
    "log_sum": (None, "log"),
    "log_sum_exp": ("exp", "log"),
}
"""For each reduction that is a sum in disguise: the functions to apply before and after the sum."""
_PAIRWISE: dict[str, BinaryFunction] = {"sum": "add", "mean": "add", "prod": "mul", "max": "max", "min": "min"}
_MAX_STACKED = 64


@form(ops.Reduce)
def _reduce(out: Writer, op: ops.Reduce, operands: Operands, facts: Facts) -> Results:
    x = operands[0]
    if not (out.is_converted and isinstance(x, Edge)):
        return None
    if op.function not in _AROUND_SUM:
        return _of_stack(out, op, x, facts) if isinstance(x.source.op, ops.Concat) else None
    before, after = _AROUND_SUM[op.function]
    terms = apply(out, ops.Unary(before), x) if before else x
    total = add_operation(out, replace(op, function="sum"), [terms], facts)
    return add_operation(out, ops.Unary(after), total, facts) if after else total


def _of_stack(out: Writer, op: ops.Reduce, x: Edge, facts: Facts) -> Results:
    """Rewrites a reduction along the axis of a stack as elementwise arithmetic on the stacked values."""
    stack, shape, result = x.source, known_sizes(x.fact.shape), known_sizes(facts[0].shape)
    assert isinstance(stack.op, ops.Concat)
    if not (shape and result and is_float(x.fact.dtype)) or x.moves or x.roundings:
        return None
    axis, count = stack.op.axis % len(shape), len(stack.operands)
    if [each % len(shape) for each in op.axes or ()] != [axis] or not shape[axis] == count <= _MAX_STACKED:
        return None
    if any(shape_of(each)[axis] != 1 for each in stack.operands):
        return None
    reshaped = (apply(out, ops.Reshape(result), each) for each in stack.operands)
    terms = [without_idle_moves(each) if isinstance(each, Edge) else each for each in reshaped]
    total = terms[0]
    for term in terms[1:]:
        total = apply(out, ops.Binary(_PAIRWISE[op.function]), total, term)
    return [apply(out, ops.Binary("div"), total, number(float(count))) if op.function == "mean" else total]


@form(ops.TopK)
def _top_one(out: Writer, op: ops.TopK, operands: Operands, facts: Facts) -> Results:
    """Rewrites a TopK with k = 1 as a maximum and an ArgMax, or a minimum and an ArgMin."""
    if not out.is_converted or op.count != 1:
        return None
    value = ops.Reduce("max" if op.largest else "min", (op.axis,), keeps_axes=True)
    index = ops.ArgReduce("max" if op.largest else "min", op.axis, keeps_axis=True)
    return [*add_operation(out, value, operands, facts[:1]), *add_operation(out, index, operands, facts[1:])]


@form(ops.ArgReduce)
def _from_the_end(out: Writer, op: ops.ArgReduce, operands: Operands, facts: Facts) -> Results:
    """Rewrites an ArgMax over a reversed axis as size − 1 − ArgMax, with ties broken the other way."""
    x = operands[0]
    if not (out.is_converted and isinstance(x, Edge) and x.moves and (shape := known_sizes(x.fact.shape))):
        return None
    last, axis = x.moves[-1], op.axis % len(shape)
    spans = [(span.axis % len(shape), span.step) for span in getattr(last.op, "spans", ())]
    if spans != [(axis, -1)] or last.before.shape != shape:
        return None
    unreversed = replace(x, fact=last.before, moves=x.moves[:-1])
    (index,) = add_operation(out, replace(op, takes_last=not op.takes_last), [unreversed], facts)
    return add_operation(out, ops.Binary("sub"), [number(shape[axis] - 1, "int64"), index], facts)


def spelled_out_softmax(out: Writer, function: str, a: Edge, b: Edge) -> Operand:
    """Recognises exp(x) / Σ exp(x) and x − log Σ exp(x), with or without first subtracting the largest x."""
    walk, is_log = Backtrack(b), function == "sub"
    if (is_log and not walk.take("log")) or not (reduction := walk.reduction("sum")) or len(reduction[1]) != 1:
        return None
    if not (walk.take("exp") and walk.is_at(a) if is_log else walk.is_at(a) and walk.take("exp")):
        return None
    _past_maximum(walk, reduction[1])
    probabilities = apply(out, ops.Softmax(reduction[1][0]), walk.at)
    if isinstance(probabilities, Edge):
        probabilities.source.steps = [*walk.passed[::-1], replace(probabilities.source)]
    return apply(out, ops.Unary("log"), probabilities) if is_log else probabilities


def without_added_maximum(out: Writer, a: Edge, b: Edge) -> Operand:
    """Rewrites log Σ exp(x − m) + m, where m is the largest x, as log Σ exp(x)."""
    for logarithm, added in ((a, b), (b, a)):
        walk = Backtrack(logarithm)
        if not (walk.take("log") and (total := walk.peek("sum")) and isinstance(total.op, ops.Reduce)):
            continue
        rank = len(shape_of(total.edges[0]))
        axes = tuple(range(rank)) if total.op.axes is None else tuple(axis % rank for axis in total.op.axes)
        is_in_order = added.fact.shape == logarithm.fact.shape and all(isinstance(m.op, RESHAPES) for m in added.moves)
        if is_in_order and walk.step(total) and walk.take("exp") and _past_maximum(walk, axes) is added.source:
            return apply(out, replace(total.op, function="log_sum_exp"), walk.at)
    return None


def _past_maximum(walk: Backtrack, axes: tuple[int, ...]) -> Vertex | None:
    """If `walk` is at x − max(x), steps back to x and returns the vertex of the maximum."""
    difference = walk.peek("sub")
    if difference is None or len(difference.edges) != 2:
        return None
    maximum = Backtrack(difference.edges[1])
    found = maximum.reduction("max")
    if not found or sorted(found[1]) != sorted(axes) or not maximum.is_at(difference.edges[0]):
        return None
    walk.step(difference)
    walk.passed += maximum.passed
    return maximum.passed[0]
