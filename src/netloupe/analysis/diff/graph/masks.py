"""A canonical form for the mask before a softmax, whether it is added or selects, and whatever low value it uses.

A computed mask becomes an `AddMask`, and a constant one is added as zeros and minus infinity.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.vertices import Edge, Move, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, computed, number
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact
from netloupe.model.shape import element_count

_HIDDEN = number(-math.inf)
_LOWEST = -65504.0
"""A mask value at or below this hides a key. It is the lowest float16, to which converters clamp any lower number."""
_SWAMPING = -1e9
"""Adding this or less to a float32 score rounds the score away entirely."""


class AddMask(ops.Op, frozen=True):
    """Adds one of two numbers to each score. Its operands are a boolean mask and the scores."""

    added_where_true: float
    added_where_false: float


class Mask(NamedTuple):
    empty_row: str
    """What the softmax gives for a row of hidden keys. Empty for a mask of minus infinity: the softmax then decides."""
    is_computed: bool = False
    hides_a_row: bool = False
    """Whether a constant mask hides every key from some query."""


def canonicalize_mask(vertex: Vertex, axis: int) -> Mask | None:
    """If `vertex` applies a mask, rewrites it in canonical form. `axis` is the softmax's, counted from the end."""
    try:
        if isinstance(vertex.op, ops.Where):
            return _selected(vertex, axis)
        if vertex.op == ops.Binary("add") and vertex.family == "affine":
            return _constant(vertex, vertex.edges[0], vertex.constants[0], axis)
        if vertex.op == ops.Binary("add") and len(vertex.edges) == 2:
            a, b = vertex.edges
            return _added(vertex, a, b) or _added(vertex, b, a)
    except IncomparableError:
        pass
    return None


def canonicalize_mask_factor(total: Vertex) -> tuple[Vertex, Mask] | None:
    """In scores + (1 − mask) × a very low number, replaces that number by `_LOWEST`, if only softmaxes read the sum."""
    for product in (edge.source for edge in total.edges):
        if product.family != "affine" or product.op != ops.Binary("mul") or product.readers[0] is not total:
            continue
        factor = product.constants[0].scalar()
        if factor is not None and -math.inf < factor <= _LOWEST and all(map(_is_added_to_scores, product.readers)):
            product.read([product.edges[0], number(_LOWEST)])
            return product, Mask(_empty_row(total, factor), is_computed=True)
    return None


def _is_added_to_scores(vertex: Vertex) -> bool:
    return vertex.op == ops.Binary("add") and all(isinstance(reader.op, ops.Softmax) for reader in vertex.readers)


def _empty_row(vertex: Vertex, hiding: float) -> str:
    if hiding == -math.inf:
        return ""
    is_swamped = hiding <= _SWAMPING or vertex.outputs[0].dtype == "float16"
    return "equal weights" if is_swamped else "the weights that it has without the mask"


def _number(x: Operand) -> float | None:
    return x.only_value() if isinstance(x, Constant) else None


def _selected(vertex: Vertex, axis: int) -> Mask | None:
    condition, a, b = vertex.operands
    for scores, filling in ((a, b), (b, a)):
        if not isinstance(scores, Edge) or (value := _number(filling)) is None or not value <= _LOWEST:
            continue
        added = (0.0, value) if scores is a else (value, 0.0)
        if isinstance(condition, Edge):
            return _computed(vertex, condition, scores, added)
        if condition and scores.fact.shape == vertex.outputs[0].shape:
            chosen = computed(ops.Where(), [condition, *map(number, added)], [condition.shape])
            return _constant(vertex, scores, chosen[0], axis) if chosen else None
    return None


def _added(vertex: Vertex, scores: Edge, bias: Edge) -> Mask | None:
    choice = bias.source
    if not isinstance(choice.op, ops.Where) or not isinstance(condition := choice.operands[0], Edge):
        return None
    if (a := _number(choice.operands[1])) is None or (b := _number(choice.operands[2])) is None:
        return None
    condition = replace(through(bias, _expanded(condition, choice)), fact=Fact(bias.fact.shape, "bool"))
    steps = [choice, replace(vertex, readers=[])]
    mask = _computed(vertex, condition, scores, (a, b))
    vertex.steps = steps if len(choice.readers) == 1 else ()  # a shared Where would merge its readers' matches
    return mask


def _expanded(condition: Edge, vertex: Vertex) -> Edge:
    """Expands a condition to the shape of the vertex's result, since files differ in how much they broadcast it."""
    fact = Fact(vertex.outputs[0].shape, "bool")
    if fact.shape is None or vertex.node is None:
        raise IncomparableError
    expansion = Move(ops.Expand(fact.shape), 0, vertex.node, condition.fact, fact)
    is_whole = condition.fact.shape == fact.shape
    return condition if is_whole else replace(condition, fact=fact, moves=(*condition.moves, expansion))


def _computed(vertex: Vertex, condition: Edge, scores: Edge, added: tuple[float, float]) -> Mask:
    if condition.source.op == ops.Unary("not") and condition.source.edges:
        condition, added = through(condition, condition.source.edges[0]), added[::-1]
    vertex.read([_expanded(condition, vertex), scores])
    vertex.family, vertex.op = "mask", AddMask(*(-math.inf if value <= _LOWEST else value for value in added))
    return Mask(_empty_row(vertex, min(added)), is_computed=True)


def _constant(vertex: Vertex, scores: Edge, added: Constant, axis: int) -> Mask | None:
    values = added.load().array
    hidden = values <= _LOWEST
    is_selection = isinstance(vertex.op, ops.Where)
    if not (hidden.any() or is_selection) or element_count(scores.fact.shape) is None:
        return None
    empty_row = _empty_row(vertex, values[hidden].max(initial=-math.inf))
    mask = Mask(empty_row, hides_a_row=bool((hidden.all(axis) if hidden.ndim >= -axis else hidden).any()))
    if empty_row:
        choices = [arithmetic("less_equal", added, number(_LOWEST)), _HIDDEN, added]
        added = Constant(added.shape, op=ops.Where(), operands=choices, cost=2 * added.cost + 3)
    vertex.family, vertex.op = "affine", ops.Binary("add")
    vertex.read([scores, replace(added, is_mask=True, compared=None)])
    return mask
